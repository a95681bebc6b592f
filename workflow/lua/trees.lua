-- The keeping of trees of runs that are over. A tree is kept whole. Once none of its runs is unfinished, failed or
-- stuck, and no command waits for one, it is `retired` into the sorted set `runs_ended`, and counts towards the
-- retention's size.
-- `meta.run_bytes` is the size of all retired trees.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Phases = require('store/lua/phases')
local Retention = require('jobs/lua/retention')
local Runs = require('workflow/lua/runs')
local Timers = require('store/lua/timers')

local Trees = {}

-- Roughly what Redis spends on a run beside its state.
local RUN_OVERHEAD = 1000
-- How long a tree waits for a command that may have been killed.
local WAITERS_MS = 600000

local waiters_timer

local function count_bytes(bytes)
  local meta = Call.meta
  meta.kept_bytes, meta.run_bytes = meta.kept_bytes + bytes, (meta.run_bytes or 0) + bytes
end

-- When the oldest retired tree must go. Trees may take half of the retention's size.
function Trees.expiry()
  if (Call.meta.run_bytes or 0) == 0 then return Call.NEVER end
  local keep_ms, keep_bytes = Retention.limits()
  return Call.meta.run_bytes > keep_bytes / 2 and Call.now or Index.earliest('runs_ended') + keep_ms
end

function Trees.oldest() return Runs.get(Db.read('ZRANGE', 'runs_ended', 0, 0)[1]) end

function Trees.unretire(root)
  if not root.retired then return end
  root.retired = nil
  count_bytes(-root.bytes)
  Db.write('ZREM', 'runs_ended', root.id)
end

function Trees.retire_if_over(root)
  if root.parent or root.retired or root.live + root.failed + (root.stuck or 0) > 0 then return end
  if root.waiters then return waiters_timer.set(root.id, Call.now + WAITERS_MS) end
  root.retired = true
  count_bytes(root.bytes)
  Db.write('ZADD', 'runs_ended', Call.now, root.id)
  Hints.due(Trees.expiry())
end

-- Counts a run that has succeeded or been cancelled in the size of its tree.
function Trees.add_ended(run)
  local root = Runs.root(run)
  Trees.unretire(root)
  root.bytes = root.bytes + RUN_OVERHEAD + run.state_bytes
  Trees.retire_if_over(root)
end

-- For a child whose parent goes on without it.
function Trees.excuse(child)
  Runs.set_excused(child, true)
  if child.status == 'failed' then Trees.add_ended(child) end
end

-- For a change to what keeps the run's tree.
function Trees.reconsider(run)
  local root = Runs.root(run)
  Trees.unretire(root)
  Trees.retire_if_over(root)
end

-- For a tree that is about to be deleted.
function Trees.forget(root)
  Trees.unretire(root)
  waiters_timer.clear(root.id)
end

function Trees.count_waiter(run, count)
  local root = Runs.root(run)
  local waiters = (root.waiters or 0) + count
  root.waiters = waiters > 0 and waiters or nil
  Trees.forget(root)
  Trees.retire_if_over(root)
end

waiters_timer = Timers.define('W', function(id)
  local root = Runs.find(id)
  if root and root.live == 0 then Trees.count_waiter(root, -Call.NEVER) end
end)

-- The room for records may have shrunk in this call, below what the trees hold.
Phases.tally.add(function()
  if Call.meta.room_for_records and (Call.meta.run_bytes or 0) > Call.meta.room_for_records / 2 then
    Hints.due(Call.now)
  end
end)

return Trees
