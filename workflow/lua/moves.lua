-- What workflow/advancer.cpp calls. Every call after the first names the run's VERSION, and if that is no longer the
-- run's it does nothing and returns nothing. So a move is made once, whoever works it out and however often.

local Call = require('store/lua/call')
local Compensation = require('workflow/lua/compensation')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Guardrails = require('workflow/lua/guardrails')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Life = require('workflow/lua/life')
local Maintenance = require('store/lua/maintenance')
local Membership = require('fleet/lua/membership')
local Policy = require('fleet/lua/policy')
local Published = require('workflow/lua/published')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local StepJobs = require('workflow/lua/step_jobs')
local Waits = require('workflow/lua/waits')

-- How long a run that has been taken is left to its taker.
local HOLD_MS = 2000
local RUNS_A_TAKE = 32
local BYTES_A_REPLY = 512 * 1024
local RESULTS_A_PAGE = 500
local ERRORS_A_PAGE = 100
local STEPS_REMEMBERED = 200

local function hold(run)
  if Db.read('ZSCORE', 'moves', run.id) then Db.write('ZADD', 'moves', Call.now + HOLD_MS, run.id) end
end

local function may_move(run) return run and (Life.is_live(run) or Compensation.awaits_move(run)) end

local function register_for_version(name, body)
  Functions.register(name, 'updates', function(arguments)
    Maintenance.run()
    local run, version = Runs.get(arguments[1]), tonumber(arguments[2])
    if not may_move(run) or run.version ~= version then return {} end
    hold(run)
    return body(run, arguments)
  end)
end

-- A heartbeat says whether a run has a move to make, and comes again when a held one is free.
Membership.heartbeat.add(function(answer)
  local wait = Runs.next_move() - Call.now
  if wait <= 0 then answer.moves = true else answer.next_ms = math.min(answer.next_ms, wait) end
end)

-- queue_run_take [ID]
-- Takes some of the runs that have a move to make, or that one. Returns 1 if that one is held by another, else 0;
-- then for each run its facts as JSON, its state unless that is large, and its step's output or its signal's JSON.
Functions.register('run_take', 'updates', function(arguments)
  Maintenance.run()
  local key, reply, bytes = 'moves', { '0' }, 0
  local free_at = arguments[1] and tonumber(Db.read('ZSCORE', key, arguments[1]))
  if free_at and free_at > Call.now then return { '1' } end
  for i, id in ipairs(arguments[1] and { free_at and arguments[1] }
    or Index.due(key, Call.now, RUNS_A_TAKE)) do
    if i > 1 and (bytes > BYTES_A_REPLY or Call.is_spent()) then break end
    local run = Runs.get(id)
    if may_move(run) then
      hold(run)
      local field = run.phase == 'wait' and 'signal' or run.phase == 'work' and not run.work.fans_out and '0'
      local output = field and Db.read('HGET', Runs.key('results', run), field) or ''
      local text = run.state_bytes <= BYTES_A_REPLY and Db.read('GET', Runs.key('state', run)) or ''
      reply[#reply + 1] = cjson.encode({ id = id, version = run.version, workflow = run.workflow, policy = run.policy,
        limits = run.limits, step = run.step, phase = run.phase, signal = run.signal, transitions = run.transitions,
        state_bytes = run.state_bytes, work = run.work, job = run.visit and run.visit.jobs and run.visit.jobs[1],
        has_stopped = run.undoing })
      reply[#reply + 1] = text
      reply[#reply + 1] = output
      bytes = bytes + #text + #output
    else
      Db.write('ZREM', key, id) -- it would stay first, in the way of all others
    end
  end
  -- All that were due may have been stopped, with more behind them.
  if not reply[2] and not arguments[1] and Runs.next_move() <= Call.now then Hints.send('move') end
  return reply
end)

-- queue_run_steps ID VERSION
-- Returns the steps of the run's definition.
register_for_version('run_steps', function(run)
  return { Policy.text(run.policy, 's' .. run.workflow) }
end)

-- queue_run_results ID VERSION FROM
-- Returns the results of a fan-out, from that index on. What has not succeeded has null.
register_for_version('run_results', function(run, arguments)
  local from, results, bytes, is_children = tonumber(arguments[3]), {}, 0, run.work.workflow
  local key = Runs.key(is_children and 'work' or 'results', run)
  for index = from, math.min(run.work.total, from + RESULTS_A_PAGE) - 1 do
    local result = Db.read('HGET', key, index)
    if result and is_children then
      local has_succeeded = not run.work.failed or Runs.get(result).status == 'succeeded'
      result = has_succeeded and Db.read('GET', Runs.key('state', { id = result }))
      Call.spend(run.work.failed and 1 or 0)
    end
    results[#results + 1], bytes = result or 'null', bytes + #(result or '')
    if bytes > BYTES_A_REPLY or Call.is_spent() then break end
  end
  return results
end)

-- queue_run_errors ID VERSION FROM
-- Returns the failures of the step in the order of their indexes, leaving out so many.
register_for_version('run_errors', function(run, arguments)
  return Db.read('ZRANGE', Runs.key('errors', run), arguments[3], arguments[3] + ERRORS_A_PAGE - 1)
end)

-- queue_run_draft ID VERSION SIZE OFFSET PIECE
-- Stores a piece of a large state for the move to come, from its end backwards. All who work on one version send the
-- same bytes. The run's `draft` is the offset from which Redis has them; a restore or a failover can take pieces back.
register_for_version('run_draft', function(run, arguments)
  local stored_from, offset, piece = run.draft or tonumber(arguments[3]), tonumber(arguments[4]), arguments[5]
  if offset + #piece < stored_from then return {} end
  run.draft = math.min(stored_from, offset)
  Db.write('SETRANGE', Runs.key('draft', run), arguments[4], piece)
  return { offset + #piece }
end)

local function forget_work(run)
  if not run.work then return end
  Db.write('UNLINK', Runs.key('work', run))
  StepFailures.clear(run)
  run.work = nil
end

local function leave_step(run, has_failed)
  if run.phase == 'enter' then return end
  local status = has_failed and 'failed' or run.lapsed and run.events and 'timed_out'
  if status then
    run.visit = run.visit or {}
    run.visit.status = status
  end
  Waits.clear(run)
  forget_work(run)
  Db.write('UNLINK', Runs.key('results', run))
  run.signal = nil
end

local MAKE = {}

-- The timeline is only added to, so each entry also has the `visit` of the step before it.
function MAKE.enter(run, move)
  local work = move.work
  if work then
    work.spread, work.owed, work.active, work.finished, work.bytes = 0, 0, 0, 0, 0
    run.work = work
    if Life.trip(run, Guardrails.pay(run, work.total)) then
      run.work = nil
      return
    end
    if work.fans_out and not work.workflow then run.widest = math.max(run.widest, work.total) end
  end
  run.phase, run.transitions = work and 'work' or 'wait', run.transitions + 1
  local items = work and work.fans_out and work.total or nil
  local entry = cjson.encode({ step = run.step, at_ms = Call.now, items = items, before = run.visit })
  run.visit = work and work.total > 0 and {} or nil
  local is_full = Db.read('LRANGE', Runs.key('steps', run), STEPS_REMEMBERED - 1, -1)[1]
  Db.write('RPUSH', Runs.key('steps', run), entry)
  if is_full then Db.write('LPOP', Runs.key('steps', run)) end
  if move.error then StepFailures.take(run, { error = move.error }) end
  if work then StepJobs.spread_single(run) else Waits.start(run) end
  Runs.settle(run)
end

function MAKE.wait(run)
  forget_work(run)
  Db.write('HDEL', Runs.key('results', run), 0)
  run.phase = 'wait'
  Waits.start(run)
  Runs.settle(run)
end

function MAKE.succeed(run)
  leave_step(run)
  run.events = nil
  Life.stop(run, 'succeeded')
  if run.index then StepJobs.count_result(Runs.get(run.parent), run.state_bytes) end
end

-- The output or the signal that could not be used is dropped, so that a retry gets another. But a step that has only
-- made the state too large has done its work, and may need undoing.
function MAKE.fail(run, move)
  if run.phase == 'wait' then
    run.signal = nil
    Waits.clear(run)
  elseif run.phase == 'work' and not run.work.fans_out and not (move.asked and run.work.undoable) then
    run.work.finished, run.work.bytes = 0, 0
    Db.write('HDEL', Runs.key('results', run), 0)
  end
  local failure = { cause = move.cause, error = move.error, unquoted = move.unquoted }
  if not move.asked then return Life.fail(run, failure) end
  failure.guardrail, failure.owner, failure.asked = move.cause, run, move.asked
  Life.trip(run, failure)
end

-- The state of a run that has stopped stays as it is.
local function conclude(run, move, state)
  if move.compensate then
    Compensation.note_finished(run, move.compensate,
      state or Db.read('GET', Runs.key(move.drafted and 'draft' or 'state', run)))
  end
  run.work.concluded = true
  Runs.bump_version(run)
  Db.write('ZREM', 'moves', run.id)
  Compensation.carry_on(run)
end

local function make(run, move, state)
  local key = Runs.key('state', run)
  if move.drafted then
    Db.rename(Runs.key('draft', run), key)
  elseif state then
    Db.write('SET', key, state)
  end
  run.state_bytes = state and #state or Db.read('STRLEN', key)
  Runs.bump_version(run)
  if move.compensate and move.kind ~= 'succeed' then
    Compensation.note_finished(run, move.compensate, state or Db.read('GET', key))
  end
  if move.step then
    leave_step(run, move.step_has_failed)
    run.phase, run.step, run.events, run.wait_ms = 'enter', move.step, move.events, move.wait_ms
  end
  MAKE[move.kind](run, move)
end

-- queue_run_move ID VERSION MOVE [STATE]
-- MOVE is a MoveRequest of workflow/move_messages.hpp. Returns the run's status.
register_for_version('run_move', function(run, arguments)
  local move = cjson.decode(arguments[3])
  if move.drafted and run.draft ~= 0 then return {} end
  if move.kind == 'conclude' then conclude(run, move, arguments[4]) else make(run, move, arguments[4]) end
  return { run.status }
end)

local function spread_children(run, states, first)
  local work = run.work
  local outline, limits = Published.outline(run.policy, work.workflow), Guardrails.limits_for(run, work.workflow)
  for i = first, #states do
    Call.spend(4)
    local child = Life.begin({ workflow = work.workflow, policy = run.policy, limits = limits, latest = run.latest,
      parent = run.id, index = work.spread, queue = run.queue, group = run.group, priority = run.priority }, outline,
      states[i])
    Runs.add_to_tally('w' .. work.workflow, -1) -- its place had been kept for it
    Db.write('HSET', Runs.key('work', run), work.spread, child.id)
    work.spread, work.owed = work.spread + 1, work.owed - 1
    if Call.is_spent() then return end
  end
end

-- queue_run_spread ID VERSION FROM SHARED TEXT...
-- Makes the jobs or children of a fan-out from that index on, of these payloads or states. With SHARED 1 the payloads
-- lack the state. Returns the index to go on from, or nothing if someone else has been there first.
register_for_version('run_spread', function(run, arguments)
  local work = run.work
  if work.spread ~= tonumber(arguments[3]) then return {} end
  local spread = work.workflow and spread_children or StepJobs.spread
  spread(run, arguments, 5, arguments[4] == '1')
  if work.spread == work.total then Runs.settle(run) end
  return { work.spread }
end)

return {}
