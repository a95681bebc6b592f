-- The parts of the library that serve workflows. Each has a file of its own, and they call one another.

local Runs, Published, Guardrails, RunJobs, Walks = {}, {}, {}, {}, {}
