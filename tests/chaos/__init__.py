"""A fleet at work under random faults, and the audit of what its handlers wrote down. See docs/guarantees.md."""
