"""Measures `queue` beside other job queues. docs/benchmarks.md has the method."""
