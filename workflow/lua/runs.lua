-- How a run is written down. A state is never parsed: C++ works out each move (see workflow/machine.hpp).
--   `runs`        its row        `state:ID`   its state        `steps:ID`   the last steps that it entered
--   `work:ID`     by index, the jobs of its step that have not succeeded, or the step's children
--   `results:ID`  by index, the results of those that have; and `signal`, the JSON of a signal that waits
--   `children`    a parent's id and a child's, joined       `run_index`   every id
--   `moves`       the runs that have a move to make, by when they may be taken
--   `run_lists`   each id after a list's name and a tab: s and its status, w and its workflow, g and its group
--   `dead:ID`     the ids of its dead jobs

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Input = require('store/lua/input')
local Rows = require('store/lua/rows')

local Runs = {}

local RUNS = {
  key = 'runs',
  fields = {
    'workflow', 'policy', -- its definition
    'limits', 'latest', -- its guardrails, and the policy that they came from if that is another
    'status', 'step', 'error', 'guardrail',
    'phase', -- 'enter' (its step has not begun), 'work' or 'wait' (for an event)
    'version', -- rises with whatever would make a move that is being worked out wrong
    'events', 'signal', -- those that its step lists, and one that has come
    'work', -- see workflow/lua/step_jobs.lua
    'transitions', 'widest', 'state_bytes', 'cost', 'started', -- what it has used of its guardrails
    'parent', 'depth',
    'index', -- its place in its parent's fan-out; a run that a handler started has none, and is not waited for
    'halted', -- it failed only because an ancestor did
    'live', 'failed', -- how many runs are unfinished, and failed, among it and its descendants
    'queue', 'group', 'priority', 'key', 'deadline_at', 'ended_at',
    'walk', 'draft', -- see workflow/lua/walks.lua, and queue_run_draft
    'waiters', 'bytes', 'retired', -- of a root, for its whole tree; see workflow/lua/trees.lua
    'cause', 'asked', -- why it failed; and if a guardrail of its own tripped, how much was asked of that
    'visit', -- of the last step that it entered: the first `jobs`, how many `failed`, a `status` unless it succeeded
    'wait_ms', 'wake_at', 'lapsed', -- see workflow/lua/waits.lua
    'excused', -- its parent has taken its failure and goes on, so no failure in it keeps the tree
    'undo', 'undoing', -- see workflow/lua/compensation.lua
    'undone', -- the id of a run that has begun to compensate, itself or one that it waits for; so it cannot be resumed
    'told', 'stuck', -- its last on_failure job; see workflow/lua/cleanup_jobs.lua
    'marks', -- of a root: what the feature that started it adds to the extras of its tree's jobs
    'traceparent', -- for its jobs and children
    'lingering', -- how many jobs of its steps and compensations have been cancelled, and still have a process
    'is_draining', -- it has ended, but has such jobs, or unfinished ones of its step
    'draining', -- how many runs are so, among it and its descendants
  },
  prepare = function(run, id) run.id = id end,
}

-- Counts by name: s and a status, w and a workflow (its unfinished runs), g and a guardrail (its trips), and f, a
-- workflow, a tab and a cause (its failures).
local TALLIES = { key = 'run_tallies', fields = { 'count' } }

function Runs.get(id) return Rows.get(RUNS, id) end

function Runs.create(id, row) return Rows.create(RUNS, id, row) end

function Runs.drop(run) Rows.drop(RUNS, run.id) end

function Runs.key(kind, run) return kind .. ':' .. run.id end

function Runs.tally(name) return (Rows.get(TALLIES, name) or { count = 0 }).count end

function Runs.add_to_tally(name, count)
  local tally = Rows.get(TALLIES, name) or Rows.create(TALLIES, name, { count = 0 })
  tally.count = tally.count + count
  if tally.count == 0 then Rows.drop(TALLIES, name) end
end

-- The run and its ancestors, nearest first. While a tree is being deleted it may end short of the root.
function Runs.chain(run)
  if not run.chain then
    local parent = run.parent and Runs.get(run.parent)
    run.chain = { run, unpack(parent and Runs.chain(parent) or {}) }
    Call.spend(1 + #run.chain / 8)
  end
  return run.chain
end

function Runs.root(run)
  local chain = Runs.chain(run)
  return chain[#chain]
end

function Runs.is_being_deleted(run) return run.walk and run.walk.kind == 'delete' end

-- Like Runs.get, but a run that is being deleted is gone already.
function Runs.find(id)
  local run = Runs.get(id)
  if not run or Runs.root(run).parent then return nil end
  for _, each in ipairs(Runs.chain(run)) do
    if Runs.is_being_deleted(each) then return nil end
  end
  return run
end

function Runs.require(id, code)
  return Runs.find(id) or Call.refuse(code or 'STATE', 'there is no run %s', Input.quote(id))
end

function Runs.is_unfinished(run) return run.status == 'running' or run.status == 'waiting' end

-- Whether the step that the run's parent is at has started it.
function Runs.is_in_step(run)
  local parent = run.index and Runs.get(run.parent)
  return parent and parent.work and Db.read('HGET', Runs.key('work', parent), run.index) == run.id
end

-- Adds to `live`, `failed`, `stuck` or `draining` of the run and its ancestors.
function Runs.add(run, counter, count)
  for _, each in ipairs(Runs.chain(run)) do
    each[counter] = (each[counter] or 0) + count
    if counter == 'failed' and each.excused then return end
  end
end

local function count_in_tree(run, count)
  local counter = (Runs.is_unfinished(run) or run.undoing) and 'live' or run.status == 'failed' and 'failed'
  if counter then Runs.add(run, counter, count) end
end

-- For `status` and `undoing`, by which a run counts in its tree.
function Runs.set(run, field, value)
  count_in_tree(run, -1)
  run[field] = value
  count_in_tree(run, 1)
end

-- For a change to the run's status or jobs. A run that is being deleted counts in no ancestor.
function Runs.update_draining(run)
  local is_draining = not Runs.is_unfinished(run) and (run.lingering or run.work and run.work.active > 0) and true
    or nil
  if is_draining == run.is_draining or not Runs.find(run.id) then return end
  run.is_draining = is_draining
  Runs.add(run, 'draining', is_draining and 1 or -1)
end

function Runs.count_lingering(run, count)
  local lingering = (run.lingering or 0) + count
  run.lingering = lingering > 0 and lingering or nil
end

function Runs.set_excused(run, is_excused)
  if run.excused == is_excused then return end
  run.excused = is_excused
  Runs.add(Runs.get(run.parent), 'failed', is_excused and -run.failed or run.failed)
end

-- `change` is Index.add or Index.remove.
function Runs.list(run, change)
  change('run_lists', 's' .. run.status .. '\t' .. run.id)
  change('run_lists', 'w' .. run.workflow .. '\t' .. run.id)
  if run.group then change('run_lists', 'g' .. run.group .. '\t' .. run.id) end
end

-- A run of an earlier release may have started work that was never counted.
function Runs.count_running(work, count) work.running = math.max(0, (work.running or 0) + count) end

local function count_status(run, count)
  Runs.add_to_tally('s' .. run.status, count)
  if Runs.is_unfinished(run) then Runs.add_to_tally('w' .. run.workflow, count) end
  local parent = run.index and run.status == 'running' and Runs.get(run.parent)
  if parent and parent.work then Runs.count_running(parent.work, count) end
end

function Runs.set_status(run, status)
  local before = run.status
  if before == status then return end
  if before then count_status(run, -1) end
  Runs.set(run, 'status', status)
  count_status(run, 1)
  if not before then return Runs.list(run, Index.add) end
  Index.remove('run_lists', 's' .. before .. '\t' .. run.id)
  Index.add('run_lists', 's' .. status .. '\t' .. run.id)
end

-- A move that is being worked out from the old version will be refused. Versions follow the clock, since after a
-- restore or a failover a bare count could come again.
function Runs.bump_version(run)
  run.version = math.max(run.version + 1, Call.now)
  if run.draft then Db.write('UNLINK', Runs.key('draft', run)) end
  run.draft = nil
end

-- Whether each job or child of the step has succeeded or failed.
function Runs.is_work_over(work) return work.finished + (work.failed or 0) == work.total end

-- The move gets a version of its own, so a Redis that has gone back to before the step's last outcome refuses it.
function Runs.ask_for_move(run)
  Runs.bump_version(run)
  Db.write('ZADD', 'moves', Call.now, run.id)
  Hints.send('move')
end

local function is_at_work(run)
  local work = run.work
  if work.has_failed then return run.walk and run.walk.kind == 'abandon' end
  return work.spread == work.total and not Runs.is_work_over(work)
end

-- Lists the run in `moves` if it has one to make, and says whether it is waiting.
function Runs.settle(run)
  local waits = run.phase == 'wait' and not run.signal and not run.lapsed
  Runs.set_status(run, waits and 'waiting' or 'running')
  if waits or run.phase == 'work' and is_at_work(run) then
    Db.write('ZREM', 'moves', run.id)
  else
    Runs.ask_for_move(run)
  end
end

-- When a move may next be taken.
function Runs.next_move() return Index.earliest('moves') end

function Runs.tallies() return Rows.all(TALLIES) end

return Runs
