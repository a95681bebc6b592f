-- How runs follow their jobs, through jobs/lua/hooks.lua. A job of a run has `run` in its extras.
-- workflow/lua/cleanup_jobs.lua follows those that are of no step.

local Call = require('store/lua/call')
local Compensation = require('workflow/lua/compensation')
local Db = require('store/lua/db')
local Guardrails = require('workflow/lua/guardrails')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Life = require('workflow/lua/life')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local StepJobs = require('workflow/lua/step_jobs')

local function is_of_step(extras) return extras.run and not extras.cleanup end

local function wants_work(run) return run and Life.is_live(run) and not run.work.has_failed end

-- The state that a job's payload lacks, in two pieces.
local function shared_state(run)
  local key, work = Runs.key('state', run), run.work
  if not work.fans_out then return Db.read('GET', key) or '', '' end
  return Db.read('GETRANGE', key, 0, work.cut_from - 1), Db.read('GETRANGE', key, work.cut_to, -1)
end

-- The state is shown for as long as the run is at that step. workflow/shared_states.cpp joins the pieces the same way.
Hooks.payload.add(function(job, payload)
  local run = job.extras.shared and Runs.get(job.extras.run)
  if not run or not run.work or run.transitions ~= job.extras.shared then return nil end
  local head, tail = shared_state(run)
  return job.extras.item and string.sub(payload, 1, -2) .. ',"state":' .. head .. tail .. '}' or head
end)

-- What the run has yet to pay, if the claiming supervisor's handler costs more or less than was expected.
local function unpaid(extras, cost) return extras.begun and 0 or cost - extras.charge end

Hooks.may_start.add(function(extras, cost)
  if not is_of_step(extras) then return nil end
  local run = Runs.get(extras.run)
  if not wants_work(run) then return StepJobs.withdraw end
  local breach = Guardrails.check_cost(run, unpaid(extras, cost), 'a supervisor with a dearer handler for step')
  if Life.trip(run, breach) then return StepJobs.withdraw end
  return extras.shared and Db.read('EXISTS', Runs.key('state', run)) == 0 and Jobs.dead_for_lack_of("its run's state")
end)

-- A shared state follows the job's entry in the claim's reply, unless the worker has it: its request lists those
-- `states`.
Hooks.started.add(function(extras, cost, claim)
  local run = is_of_step(extras) and Runs.get(extras.run)
  if not run then return end
  Runs.count_running(run.work, 1)
  if unpaid(extras, cost) ~= 0 then Guardrails.add(run, 'cost', unpaid(extras, cost)) end
  if not extras.shared then return end
  if not claim.has_state then
    claim.has_state = {}
    for _, name in ipairs(claim.request.states or {}) do claim.has_state[name] = true end
  end
  local name, parts = string.format('%s:%d', extras.run, extras.shared), claim.parts
  if claim.has_state[name] then return end
  local head, tail = shared_state(run)
  table.insert(parts, head)
  table.insert(parts, tail)
  claim.bytes, claim.has_state[name] = claim.bytes + run.state_bytes, extras.item ~= nil
end)

-- After an attempt that would be followed by another: whether the run allows that. A retry is charged anew;
-- the repeat of an interrupted attempt is not.
local function may_repeat(job, kind)
  local extras, run, cost = job.extras, Runs.get(job.extras.run), job.extras.cost or job.ticket.cost
  if kind == 'unstarted' then
    if not extras.begun then extras.charge = cost end
    return wants_work(run)
  end
  extras.begun = true
  if not wants_work(run) then return false end
  if kind ~= 'failed' and kind ~= 'later' then return true end
  if Life.trip(run, Guardrails.charge(run, cost, 'a retry of step')) then return false end
  extras.charge, extras.begun = cost, nil
  return true
end

Hooks.attempt_ended.add(function(job, outcome)
  if not is_of_step(job.extras) then return false end
  local kind, run = outcome.kind, Runs.get(job.extras.run)
  job.result_bytes, job.outcome = outcome.result_bytes, kind
  if run then Runs.count_running(run.work, -1) end
  if kind == 'succeeded' or kind == 'dead' or outcome.handled or may_repeat(job, kind) then return false end
  if kind == 'failed' then Job.count(job, 'attempts') end
  Jobs.finish(job, 'cancelled', '')
  return true
end)

local ENDINGS = { dead = 'is dead', failed = 'has failed', cancelled = 'was cancelled' }

local function job_failed(run, job)
  local extras, has_error = job.extras, job.state ~= 'cancelled'
  local item = { index = extras.item, job = job.id, error = has_error and (extras.error or '') or 'it was cancelled' }
  if job.state == 'dead' then Index.add(Runs.key('dead', run), job.id) end
  if not Runs.is_unfinished(run) then return has_error and StepFailures.note(run, item) end
  local unquoted = string.format('step "%s"%s: job %s %s', run.step, extras.item and ', item ' .. extras.item or '',
    job.id, ENDINGS[job.state])
  local failure = StepFailures.take(run, item, { cause = job.state .. '_job', unquoted = unquoted,
    error = has_error and unquoted .. ': ' .. item.error or unquoted })
  if failure then Life.fail(run, failure) end
end

-- `job.result_bytes` is the result's size as JSON, which its worker measured.
local function ended(job, result)
  local extras, run = job.extras, is_of_step(job.extras) and Runs.get(job.extras.run)
  if not run then return end
  local index, work = extras.item or 0, run.work
  work.active = work.active - 1
  if job.lingers then Runs.count_lingering(run, 1) end
  if job.ticket and not job.outcome then Runs.count_running(work, -1) end
  if job.state ~= 'dead' then Db.write('HDEL', Runs.key('work', run), index) end
  if job.state == 'cancelled' and (not job.ticket or job.outcome == 'unstarted') and not extras.begun then
    Guardrails.add(run, 'cost', -extras.charge)
  end
  if job.state == 'succeeded' then
    local is_kept = (work.keeps or not work.fans_out) and job.result_bytes ~= 0
    Db.write('HSET', Runs.key('results', run), index, is_kept and result or '')
    StepJobs.count_result(run, job.result_bytes or 0)
  else
    job_failed(run, job)
  end
  Compensation.carry_on(run)
end

Hooks.ended.add(ended)

Hooks.withdrawn.add(ended)

Hooks.may_retry.add(function(job)
  local extras = job.extras
  if not is_of_step(extras) then return nil end
  local run = Runs.find(extras.run)
  if run and run.status == 'failed' and not run.undone
    and Db.read('HGET', Runs.key('work', run), extras.item or 0) == job.id then
    return string.format('job %s is part of a run; use `queue workflow retry %s`', job.id, extras.run)
  end
  return string.format('job %s is part of run %s, which has no more use for it', job.id, extras.run)
end)

Hooks.pending.add(function() return Runs.next_move() < Call.NEVER end)

return {}
