-- The jobs that follow a run's end: that of its `on_failure`, and its compensations. Each has its whole payload, and
-- is an ordinary job to all limits and to `queue retry`, but no guardrail knows it. Its extras have `run`, `step` and
-- `cleanup`: a compensation's number, or 0. Whoever has to mend a dead one needs the run, so the dead ones of a run and
-- its descendants count as `stuck`, which keeps the tree.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Hook = require('store/lua/hook')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Phases = require('store/lua/phases')
local Runs = require('workflow/lua/runs')
local Trees = require('workflow/lua/trees')

local CleanupJobs = {
  -- (run, job, state): one has ended in that state, or has been revived and is `waiting`.
  changed = Hook.new(),
}

local BYTES_A_STEP = 8192

-- A run can fail in the middle of a claim, whose lanes must not change under it.
local unsent

Phases.begin.add(function() unsent = nil end)

Phases.retain.add(function()
  for i = 1, unsent and #unsent or 0 do Jobs.enqueue(unsent[i]) end
  unsent = nil
end)

-- Returns the job's id.
function CleanupJobs.push(run, handler, step, number, payload)
  local route = Job.route_for({ queue = run.queue, handler = handler, group = run.group, priority = run.priority })
  local job = { id = Job.stamp_at(Clock.stamps(1)) .. route.tag, route = route, payload = payload,
    extras = { run = run.id, step = step, cleanup = number } }
  if #payload > Job.INLINE_BYTES then
    Job.put_blob(job.id, payload)
    job.payload, job.extras.blob = '', #payload
  end
  Call.spend(8 + #payload / BYTES_A_STEP)
  unsent = unsent or {}
  unsent[#unsent + 1] = job
  return job.id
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
