-- The jobs that follow a run's end: that of its `on_failure`, and its compensations. Each has its whole payload, and
-- is an ordinary job to all limits and to `queue retry`, but no guardrail knows it. Its extras have `run`, `step` and
-- `cleanup`: a compensation's number, or 0. Whoever has to mend a dead one needs the run, so the dead ones of a run and
-- its descendants count as `stuck`, which keeps the tree.

local FollowUps = require('jobs/lua/follow_ups')
local Hook = require('store/lua/hook')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Runs = require('workflow/lua/runs')
local Trees = require('workflow/lua/trees')

local CleanupJobs = {
  -- (run, job, state): one has ended in that state, or has been revived and is `waiting`.
  changed = Hook.new(),
}

-- Returns the job's id.
function CleanupJobs.push(run, handler, step, number, payload)
  return FollowUps.push(run, handler, { run = run.id, step = step, cleanup = number, traceparent = run.traceparent },
    payload)
end

local function run_of(job) return job.extras.cleanup and Runs.find(job.extras.run) end

local function count_dead(run, job, count)
  local change = count > 0 and Index.add or Index.remove
  change(Runs.key('dead', run), job.id)
  Runs.add(run, 'stuck', count)
  Trees.reconsider(run)
end

local function cleanup_ended(job)
  local run = run_of(job)
  if not run then return end
  if job.state == 'dead' then count_dead(run, job, 1) end
  CleanupJobs.changed.run(run, job, job.state)
end

Hooks.ended.add(cleanup_ended)

Hooks.withdrawn.add(cleanup_ended)

Hooks.revived.add(function(job)
  local run = run_of(job)
  if not run then return end
  count_dead(run, job, -1)
  CleanupJobs.changed.run(run, job, 'waiting')
end)

Hooks.dismissed.add(function(job)
  local run = run_of(job)
  if run then count_dead(run, job, -1) end
end)

return CleanupJobs
