-- A run from its start to its end, and the keeping of trees that are over. A tree is kept whole, and `retired` into the
-- sorted set `runs_ended` once none of its runs is unfinished or failed and no command waits for one.

local KEY_LASTS_MS = 24 * 3600000
-- Roughly what Redis spends on a run beside its state.
local RUN_OVERHEAD = 1000
-- How long a tree waits for a command that may have been killed.
local WAITERS_MS = 600000

local function start_deadline(run)
  run.deadline_at = run.limits.deadline_ms and now + run.limits.deadline_ms
  if run.deadline_at then Timers.set('D', run.id, run.deadline_at) end
end

function Runs.unretire(root)
  if not root.retired then return end
  root.retired = nil
  state.kept_bytes, state.run_bytes = state.kept_bytes - root.bytes, state.run_bytes - root.bytes
  redis.call('ZREM', prefix .. 'runs_ended', root.id)
end

function Runs.retire_if_over(root)
  if root.parent or root.retired or root.live + root.failed > 0 then return end
  if root.waiters then return Timers.set('W', root.id, now + WAITERS_MS) end
  root.retired = true
  state.kept_bytes, state.run_bytes = state.kept_bytes + root.bytes, (state.run_bytes or 0) + root.bytes
  redis.call('ZADD', prefix .. 'runs_ended', now, root.id)
  Call.due(Runs.expiry())
end

-- When the oldest retired tree must go. Runs count towards the retention's size, and may take half of it.
function Runs.expiry()
  if (state.run_bytes or 0) == 0 then return NEVER end
  local keep_ms, keep_bytes = Retention.limits()
  return state.run_bytes > keep_bytes / 2 and now or Index.earliest('runs_ended') + keep_ms
end

function Runs.count_waiter(run, count)
  local root = Runs.root(run)
  local waiters = (root.waiters or 0) + count
  root.waiters = waiters > 0 and waiters or nil
  Timers.clear('W', root.id)
  Runs.unretire(root)
  Runs.retire_if_over(root)
end

Timers.on('W', function(id)
  local root = Runs.find(id)
  if root and root.live == 0 then Runs.count_waiter(root, -NEVER) end
end)

-- `row` has workflow, policy and any of limits, latest, parent, index, queue, group, priority and key.
function Runs.begin(row, outline, initial_state)
  local stamp = string.format('%013x', Call.stamps(1))
  local id = stamp .. string.sub(redis.sha1hex(prefix .. row.workflow), 1, ID_LENGTH - STAMP_LENGTH)
  local run = Runs.create(id, row)
  run.limits, run.depth = run.limits or outline.limits, run.parent and Runs.get(run.parent).depth + 1 or 0
  run.phase, run.step, run.events, run.state_bytes = 'enter', outline.first, outline.events, #initial_state
  for _, counter in ipairs({ 'version', 'transitions', 'widest', 'cost', 'started', 'live', 'failed', 'bytes' }) do
    run[counter] = 0
  end
  redis.call('SET', Runs.key('state', run), initial_state)
  Index.add('run_index', id)
  if run.parent then Index.add('children', run.parent .. id) end
  if run.key then Unique.take(run.key, id) end
  Policy.pin(run.policy, 1)
  if run.latest then Policy.pin(run.latest, 1) end
  Runs.unretire(Runs.root(run))
  start_deadline(run)
  Runs.settle(run)
  return run
end

function Runs.free_key(run)
  Unique.free({ id = run.id, extras = { unique = run.key, unique_for = KEY_LASTS_MS } }, true)
  run.key = nil
end

-- Ends the run itself. Its jobs and descendants follow in a walk, and until then `is_live` keeps them from starting.
function Runs.stop(run, status, why)
  local root = Runs.root(run)
  Guardrails.pay_back(run)
  Runs.set_status(run, status)
  Runs.bump_version(run)
  run.error, run.ended_at, run.halted = why, now, nil
  redis.call('ZREM', prefix .. 'moves', run.id)
  if run.deadline_at then Timers.clear('D', run.id) end
  redis.call('PUBLISH', prefix .. 'ended:' .. run.id, status)
  if status ~= 'succeeded' then Walks.start(run, status == 'failed' and 'halt' or 'cancel') end
  if status ~= 'failed' then
    Runs.free_key(run)
    Runs.unretire(root)
    root.bytes = root.bytes + RUN_OVERHEAD + run.state_bytes
    Runs.retire_if_over(root)
  end
end

-- Fails each ancestor that waits for the run.
function Runs.fail_waiting_ancestors(run, what_happened)
  local child = run
  while child.index do
    local parent = Runs.get(child.parent)
    if not parent or not Runs.is_unfinished(parent) then return end
    Runs.stop(parent, 'failed',
      string.format('step "%s": run %s (%s) %s', parent.step, run.id, run.workflow, what_happened))
    parent.guardrail, child = run.guardrail, parent
  end
end

function Runs.fail(run, why, guardrail)
  if not Runs.is_unfinished(run) then return end
  Runs.stop(run, 'failed', why)
  run.guardrail = guardrail
  Runs.fail_waiting_ancestors(run, 'failed: ' .. why)
end

-- Fails the run that asked for too much, and the one whose guardrail it was. Returns whether there was a breach.
function Runs.trip(run, breach)
  if not breach then return false end
  Runs.add_to_tally('g' .. breach.guardrail, 1)
  Runs.fail(run, breach.error, breach.guardrail)
  Runs.fail(breach.owner, string.format('run %s (%s) failed: %s', run.id, run.workflow, breach.error), breach.guardrail)
  return true
end

Timers.on('D', function(id)
  local run = Runs.get(id)
  if not run or not Runs.is_live(run) then return end
  Runs.trip(run, { guardrail = 'deadline', owner = run, error = string.format(
    'deadline: the limit is %s, and the run was still %s at step "%s"', run.limits.deadline, run.status, run.step) })
end)

-- Ends an unfinished run the way that an ancestor has ended.
function Runs.follow(run, ancestor, status)
  Runs.stop(run, status, string.format('its ancestor %s %s', ancestor.id,
    status == 'failed' and 'failed' or 'was cancelled'))
  run.halted, run.guardrail = status == 'failed' or nil, nil
end

-- The nearest of the run and its ancestors that has failed or been cancelled.
function Runs.stopped_in_chain(run)
  for _, each in ipairs(Runs.chain(run)) do
    if each.status == 'failed' or each.status == 'cancelled' then return each end
  end
end

-- Whether the run may go on. One that a walk has yet to reach is ended here.
function Runs.is_live(run)
  if not Runs.is_unfinished(run) then return false end
  local stopped = Runs.stopped_in_chain(run)
  if stopped then Runs.follow(run, stopped, stopped.status) end
  return not stopped
end

-- From now on the run takes its guardrails from that policy, as far as the policy has its workflow.
function Runs.take_guardrails(run, policy)
  Policy.pin(policy, 1)
  if run.latest then Policy.pin(run.latest, -1) end
  run.latest = policy
  run.limits = Guardrails.limits_for(run, run.workflow)
end

-- Takes up a failed or cancelled run where it stopped. No walk may be under way on it.
function Runs.resume(run)
  local refusal, work = Guardrails.too_many_running(run.workflow, run.limits, 1), run.work
  run.error, run.guardrail, run.ended_at, run.halted = nil, nil, nil, nil
  Runs.set_status(run, 'running')
  Runs.bump_version(run)
  start_deadline(run)
  if Runs.trip(run, refusal and { guardrail = 'max_running', owner = run, error = refusal }) then return end
  if run.phase == 'work' then
    local missing = work.total - (work.workflow and work.spread or work.finished + work.active)
    if Runs.trip(run, Guardrails.check_results(run) or Guardrails.pay(run, missing)) then return end
    if not work.workflow and missing > 0 then work.spread, work.again = 0, true end
    RunJobs.spread_single(run)
  end
  Runs.settle(run)
  Walks.start(run, 'resume')
end
