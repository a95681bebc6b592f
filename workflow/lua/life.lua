-- A run from its start to its end. A failure is { cause, error }, with any of
--   unquoted                  the error for the log, if it may quote users' data
--   guardrail, owner, asked   the guardrail that has tripped, the run whose it is, and how much was asked of it
--   undone                    as in a run's row

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Guardrails = require('workflow/lua/guardrails')
local Hook = require('store/lua/hook')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Phases = require('store/lua/phases')
local Policy = require('fleet/lua/policy')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local Timers = require('store/lua/timers')
local Trees = require('workflow/lua/trees')
local Unique = require('jobs/lua/unique')
local Waits = require('workflow/lua/waits')
local Walks = require('workflow/lua/walks')

local Life = {
  -- (run, failure): the run has just got its status, one of succeeded, failed and cancelled.
  stopped = Hook.new(),
}

local KEY_LASTS_MS = 24 * 3600000

local deadline_timer

function Life.start_deadline(run)
  run.deadline_at = run.limits.deadline_ms and Call.now + run.limits.deadline_ms
  if run.deadline_at then deadline_timer.set(run.id, run.deadline_at) end
end

-- `row` has workflow, policy and any of limits, latest, parent, index, queue, group, priority and key.
function Life.begin(row, outline, initial_state)
  local stamp = Job.stamp_at(Clock.stamps(1))
  local id = stamp .. string.sub(redis.sha1hex(Call.prefix .. row.workflow), 1, Job.ID_LENGTH - Job.STAMP_LENGTH)
  local run = Runs.create(id, row)
  run.limits, run.depth = run.limits or outline.limits, run.parent and Runs.get(run.parent).depth + 1 or 0
  run.traceparent = run.traceparent or run.parent and Runs.get(run.parent).traceparent
  run.phase, run.step, run.events, run.state_bytes = 'enter', outline.first, outline.events, #initial_state
  for _, counter in ipairs({ 'version', 'transitions', 'widest', 'cost', 'started', 'live', 'failed', 'bytes' }) do
    run[counter] = 0
  end
  Db.write('SET', Runs.key('state', run), initial_state)
  Index.add('run_index', id)
  if run.parent then Index.add('children', run.parent .. id) end
  if run.key then Unique.take(run.key, id) end
  Policy.pin(run.policy, 1)
  if run.latest then Policy.pin(run.latest, 1) end
  Trees.unretire(Runs.root(run))
  Life.start_deadline(run)
  Runs.settle(run)
  return run
end

function Life.free_key(run)
  Unique.free(run.key, run.id, KEY_LASTS_MS, run.group)
  run.key = nil
end

-- Ends the run itself. Its jobs and descendants follow in a walk, and until then Life.is_live keeps them from
-- starting. Only a run that fails needs a `failure`.
function Life.stop(run, status, failure)
  failure = failure or {}
  Guardrails.pay_back(run)
  Runs.set_status(run, status)
  Runs.bump_version(run)
  run.error, run.cause, run.guardrail = failure.error, failure.cause, failure.guardrail
  run.asked, run.undone = failure.owner == run and failure.asked or nil, run.undone or failure.undone
  run.ended_at, run.halted = Call.now, nil
  Db.write('ZREM', 'moves', run.id)
  if run.deadline_at then deadline_timer.clear(run.id) end
  Waits.pause(run)
  Db.publish('ended:' .. run.id, status)
  if status ~= 'succeeded' then Walks.start(run, status == 'failed' and 'halt' or 'cancel') end
  Life.stopped.run(run, failure)
  -- Under an excused run, even a failure may be the last thing that the tree has waited for.
  if status == 'failed' then return Trees.retire_if_over(Runs.root(run)) end
  Life.free_key(run)
  Trees.add_ended(run)
end

-- Tells the ancestors that wait for the run that it has failed or been cancelled. Each fails in turn, until one has a
-- step that takes the failure. None can up to the `owner` of a guardrail that has tripped.
function Life.tell_ancestors(run, failure)
  local child, owner = run, failure and failure.owner
  local what = run.status == 'failed' and 'failed' or 'was cancelled'
  local why = run.status == 'failed' and ': ' .. run.error or ''
  while child.index do
    local parent = Runs.get(child.parent)
    if not parent or not Runs.is_unfinished(parent) then return end
    local unquoted = string.format('step "%s": run %s (%s) %s', parent.step, run.id, run.workflow, what)
    local passed = { cause = 'child', guardrail = child.guardrail, error = unquoted .. why, unquoted = unquoted }
    local item = { index = child.index, run = child.id, error = child.error or 'it was cancelled' }
    if owner and owner.depth <= parent.depth then
      passed.cause, passed.owner, passed.asked, passed.unquoted = failure.cause, owner, failure.asked, nil
      StepFailures.note(parent, item)
    else
      passed = StepFailures.take(parent, item, passed)
    end
    if not passed then return Trees.excuse(child) end
    passed.undone = child.undone
    Life.stop(parent, 'failed', passed)
    child = parent
  end
end

function Life.fail(run, failure)
  if not Runs.is_unfinished(run) then return end
  Life.stop(run, 'failed', failure)
  Life.tell_ancestors(run, failure)
end

-- Fails the run that asked for too much, and the one whose guardrail it was. Returns whether there was a breach.
function Life.trip(run, breach)
  if not breach then return false end
  Runs.add_to_tally('g' .. breach.guardrail, 1)
  breach.cause = breach.guardrail
  Life.fail(run, breach)
  Life.fail(breach.owner, { cause = breach.cause, guardrail = breach.guardrail, owner = breach.owner,
    asked = breach.asked, error = string.format('run %s (%s) failed: %s', run.id, run.workflow, breach.error) })
  return true
end

local has_tripped_deadline

Phases.begin.add(function() has_tripped_deadline = false end)

deadline_timer = Timers.define('D', function(id)
  -- A failure may copy a large state, and many deadlines may pass at once.
  if has_tripped_deadline and Call.is_spent() then return deadline_timer.set(id, Call.now) end
  local run = Runs.get(id)
  if not run or not Life.is_live(run) then return end
  has_tripped_deadline = true
  Life.trip(run, { guardrail = 'deadline', owner = run, asked = Call.now - run.deadline_at + run.limits.deadline_ms,
    error = string.format('deadline: the limit is %s, and the run was still %s at step "%s"', run.limits.deadline,
      run.status, run.step) })
end)

-- Ends an unfinished run the way that an ancestor has ended.
function Life.follow(run, ancestor, status)
  local has_failed = status == 'failed'
  Life.stop(run, status, { cause = has_failed and 'ancestor' or nil,
    error = string.format('its ancestor %s %s', ancestor.id, has_failed and 'failed' or 'was cancelled') })
  run.halted = has_failed or nil
end

-- The nearest of the run and its ancestors that has failed or been cancelled.
function Life.stopped_in_chain(run)
  for _, each in ipairs(Runs.chain(run)) do
    if each.status == 'failed' or each.status == 'cancelled' then return each end
  end
end

-- Whether the run may go on. One that a walk has yet to reach is ended here.
function Life.is_live(run)
  if not Runs.is_unfinished(run) then return false end
  local stopped = Life.stopped_in_chain(run)
  if stopped then Life.follow(run, stopped, stopped.status) end
  return not stopped
end

-- From now on the run takes its guardrails from that policy, as far as the policy has its workflow.
function Life.take_guardrails(run, policy)
  Policy.pin(policy, 1)
  if run.latest then Policy.pin(run.latest, -1) end
  run.latest = policy
  run.limits = Guardrails.limits_for(run, run.workflow)
end

return Life
