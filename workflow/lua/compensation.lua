-- Undoing the finished steps of a run that has failed or been cancelled, one at a time and last first.
-- The hash `undo:ID` has each such step under its number, from 1, as workflow/run_view.hpp reads a Compensation; and
-- under s and that number, until it has a job, the state that the step left. A run's `undo` has
--   total, left                 how many there are, and how many have no job yet
--   transition                  the visit that the last one came from
--   current                     the number of the one that is under way
--   succeeded, dead, cancelled  how many have ended so; `failed` too, once one has
--   died                        the numbers of the first that died or failed
-- A run is `undoing` from its end until there is nothing more to undo. That includes the wait for its step's last jobs:
-- if they all succeed, the step has finished too, and one more move works out the state that it leaves.
-- No compensation starts while a descendant is live, or while a job in the run's tree could still do something.

local Call = require('store/lua/call')
local CleanupJobs = require('workflow/lua/cleanup_jobs')
local Db = require('store/lua/db')
local Hooks = require('jobs/lua/hooks')
local Jobs = require('jobs/lua/jobs')
local Life = require('workflow/lua/life')
local Runs = require('workflow/lua/runs')
local StepFailures = require('workflow/lua/step_failures')
local Trees = require('workflow/lua/trees')

local Compensation = {}

local DEATHS_REMEMBERED = 50
local SHOWN_AROUND_CURRENT = 25

local function entry_of(run, number) return cjson.decode(Db.read('HGET', Runs.key('undo', run), number)) end

local function put_entry(run, number, entry) Db.write('HSET', Runs.key('undo', run), number, cjson.encode(entry)) end

-- The run's step has finished, and left that state. One that runs a handler and then takes a signal says so twice.
function Compensation.note_finished(run, handler, state)
  local undo = run.undo or { total = 0, succeeded = 0, dead = 0, cancelled = 0 }
  if undo.transition ~= run.transitions then undo.total = undo.total + 1 end
  run.undo, undo.transition, undo.left = undo, run.transitions, undo.total
  put_entry(run, undo.total, { step = run.step, handler = handler, state = 'pending' })
  Db.write('HSET', Runs.key('undo', run), 's' .. undo.total, state)
end

-- Whether the run has stopped between its step's work and the move after it.
function Compensation.awaits_move(run)
  local work = run.undoing and run.work
  return work and work.undoable and not work.concluded and Runs.is_work_over(work) and StepFailures.are_tolerated(work)
    or false
end

-- Nor can an ancestor be resumed that has stopped and still counts on the run.
local function bar_resuming(run)
  run.undone = run.id
  for _, each in ipairs(Runs.chain(run)) do
    local parent = each.index and not each.excused and Runs.get(each.parent)
    if not parent or Runs.is_unfinished(parent) then return end
    parent.undone = parent.undone or run.id
  end
end

local function push_next(run, undo)
  local key, number = Runs.key('undo', run), undo.left
  local entry, state = entry_of(run, number), Db.read('HGET', key, 's' .. number)
  entry.job, entry.state = CleanupJobs.push(run, entry.handler, entry.step, number, state), 'waiting'
  put_entry(run, number, entry)
  Db.write('HDEL', key, 's' .. number)
  undo.current, undo.left = number, number - 1
end

local function take_next_step(run)
  local undo = run.undo
  if undo and run.undone ~= run.id then bar_resuming(run) end
  if undo and undo.current or run.work and run.work.active > 0 then return end
  if Compensation.awaits_move(run) then return Runs.ask_for_move(run) end
  if undo and undo.left > 0 then
    if run.live == 1 and (run.draining or 0) == 0 then push_next(run, undo) end
    return
  end
  Runs.set(run, 'undoing', nil)
  Trees.reconsider(run)
end

-- Does what is next, if anything can be done now: for the run, and for the ancestors that may have waited for it.
function Compensation.carry_on(run)
  if Runs.is_unfinished(run) then return end
  Runs.update_draining(run)
  for _, each in ipairs(Runs.chain(run)) do
    if each.undoing then take_next_step(each) end
  end
end

Life.stopped.add(function(run)
  if run.status == 'succeeded' then
    if run.undo then Db.write('UNLINK', Runs.key('undo', run)) end
    run.undo = nil
  elseif run.undo or run.work and run.work.undoable then
    Runs.set(run, 'undoing', true)
  end
  Compensation.carry_on(run)
end)

-- An on_failure job runs beside the compensations anyway.
Hooks.process_gone.add(function(job)
  local run = job.extras.run and job.extras.cleanup ~= 0 and Runs.find(job.extras.run)
  if not run then return end
  Runs.count_lingering(run, -1)
  Compensation.carry_on(run)
end)

CleanupJobs.changed.add(function(run, job, state)
  local number, undo = job.extras.cleanup, run.undo
  if number == 0 then return end
  local entry, has_error = entry_of(run, number), state == 'dead' or state == 'failed'
  if state == 'waiting' then undo.dead = undo.dead - 1 else undo[state] = (undo[state] or 0) + 1 end
  if has_error and #(undo.died or {}) < DEATHS_REMEMBERED then
    undo.died = undo.died or {}
    table.insert(undo.died, number)
  end
  entry.state, entry.error = state, has_error and job.extras.error or nil
  put_entry(run, number, entry)
  if job.lingers then Runs.count_lingering(run, 1) end
  if undo.current == number then undo.current = nil end
  Compensation.carry_on(run)
end)

-- Nothing until the run has stopped.
function Compensation.counts(run)
  local undo = not Runs.is_unfinished(run) and run.undo
  if not undo then return nil end
  return { total = undo.total, succeeded = undo.succeeded, failed = undo.failed or 0, dead = undo.dead,
    cancelled = undo.cancelled }
end

-- Those that have died and those around the current one, in their order; and the job of that one.
function Compensation.list(run)
  if not Compensation.counts(run) then return nil end
  local undo, is_shown, numbers, entries = run.undo, {}, {}, {}
  local last = math.min(undo.total, math.max(undo.left, SHOWN_AROUND_CURRENT) + SHOWN_AROUND_CURRENT)
  for number = math.max(1, last - 2 * SHOWN_AROUND_CURRENT + 1), last do is_shown[number] = true end
  for _, number in ipairs(undo.died or {}) do is_shown[number] = true end
  for number in pairs(is_shown) do numbers[#numbers + 1] = number end
  table.sort(numbers, function(a, b) return a > b end)
  for i, number in ipairs(numbers) do
    local entry = entry_of(run, number)
    local job = entry.state == 'waiting' and Jobs.find(entry.job)
    entries[i], entry.state = entry, job and job.state or entry.state
  end
  Call.spend(#numbers)
  return entries, undo.current and entry_of(run, undo.current).job
end

return Compensation
