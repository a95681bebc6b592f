-- What a firing makes: a job, or a run of a workflow. Either is marked with `schedule` and `scheduled_at`.

local Call = require('store/lua/call')
local Input = require('store/lua/input')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Operate = require('workflow/lua/operate')
local Push = require('jobs/lua/push')
local Running = require('jobs/lua/running')
local Runs = require('workflow/lua/runs')
local Schedules = require('schedules/lua/schedules')

local Targets = {}

local RUN_OPTIONS = { queue = Input.name, group = Input.name, priority = Input.priority }
local BYTES_A_STEP = 4096

-- The definition's options and their terms, or a refusal.
function Targets.options(definition)
  if definition.workflow then return Input.options(definition.options, 1, RUN_OPTIONS) end
  return Push.options(definition.options, 1)
end

-- Whether the job or run of the latest firing has yet to end. A new one must not meet what is left of it: the process
-- of a cancelled job, or a compensation anywhere in the run's tree.
function Targets.is_unfinished(row)
  if not row.last_id then return false end
  if Running.get(row.last_id) then return true end
  local job = Jobs.find(row.last_id)
  if job then return Jobs.is_unfinished(job) end
  local run = Runs.find(row.last_id)
  return run ~= nil and (run.status ~= 'succeeded' and run.live > 0 or (run.draining or 0) > 0)
end

-- Returns the id, and whether the firing took effect: another job may have its unique key. One that has its debounce
-- key takes its payload, and is the firing's job. May refuse.
function Targets.make(row, definition, at)
  local options, terms = Targets.options(definition)
  local payload, last_stamp = Schedules.payload(row, definition), Call.meta.stamp
  local marks = { schedule = row.name, scheduled_at = at }
  local id
  Call.spend((definition.workflow and 12 or 2) + #payload / BYTES_A_STEP)
  if definition.workflow then
    options.policy, options.marks = definition.policy, marks
    id = Operate.start(definition.workflow, payload, options, 'STATE')
  else
    id = Push.one(definition.handler, payload, options, terms, marks)
  end
  if Job.time_of(id) <= last_stamp and not options.debounce then return id, false end
  row.last_id, row.last_at = id, at
  return id, true
end

return Targets
