-- Brings a namespace from format 1 to format 2, a little in each call. Until that is done the format reads UNDER_WAY,
-- and `meta.migration` is { stage, cursor, done, total }. Only the public functions run meanwhile, and no maintenance.
--
-- Both formats have the same ids, entries, running jobs, timers, members, policies and workflow runs. What differs is
-- the counters, the accounts, the lanes and how records are found. What format 1 derived from those is deleted, and
-- derived again as they are moved.

local Build = require('store/lua/build')
local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hints = require('store/lua/hints')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Names = require('store/lua/names')
local OldAccounts = require('migration/lua/old_accounts')
local OldLanes = require('migration/lua/old_lanes')
local OldMeta = require('migration/lua/old_meta')
local OldRecords = require('migration/lua/old_records')
local Running = require('jobs/lua/running')
local Runs = require('workflow/lua/runs')
local Workers = require('jobs/lua/workers')

-- Release 0.1.0 reads this as a later format, and leaves the data alone.
local UNDER_WAY = '2, from 1'

-- Format 1 did not count each worker's jobs, by which a death is blamed. A scan may meet a job twice, so the hash
-- `counted` has the stamps of those that it has met.
local RUNNING_JOBS = {
  name = 'running jobs',
  size = function() return Db.read('HLEN', 'running') end,
  step = function(cursor)
    local counted = {}
    cursor = Running.scan_tickets(cursor, function(ticket, entry)
      local stamp = Job.stamp_of(entry)
      if Db.read('HEXISTS', 'counted', stamp) == 1 then return end
      counted[#counted + 1], counted[#counted + 2] = stamp, ''
      Workers.hold(ticket.worker, 1)
    end)
    if cursor then Db.write_all('HSET', 'counted', counted) else Db.write('UNLINK', 'counted') end
    return #counted / 2, cursor
  end,
}

local RUNS_A_STEP = 100

-- Format 1 did not list the runs by status, workflow and group, nor say how much of a draft is stored.
local WORKFLOW_RUNS = {
  name = 'workflow runs',
  size = function() return Db.read('ZCARD', 'run_index') end,
  step = function(cursor)
    local ids = Index.after('run_index', cursor, RUNS_A_STEP)
    for _, id in ipairs(ids) do
      local run = Runs.get(id)
      Runs.list(run, Index.add)
      if run.draft then Runs.bump_version(run) end
    end
    return #ids, ids[RUNS_A_STEP]
  end,
}

-- A stage has a `name` for people, its `size()`, and `step(cursor)`, which does a little. That returns how much, and
-- the next cursor or nothing at the end. The first cursor is ''.
local STAGES = {
  OldAccounts.moving, RUNNING_JOBS, WORKFLOW_RUNS, OldRecords.indexing, OldRecords.naming_keys,
  OldLanes.counting_aside, OldLanes.ordering, OldLanes.moving,
}

local function hold_maintenance() Call.meta.due = Call.NEVER end

local function prepare_push(arguments)
  hold_maintenance()
  -- max_waiting must count the jobs that have yet to be moved.
  local queue = 'default'
  for i = 3, #arguments - 1, 2 do
    if arguments[i] == 'queue' then queue = arguments[i + 1] end
  end
  OldAccounts.move('q' .. queue)
end

local function nothing() end

Functions.earlier_format.add(function(format, name, kind)
  if format ~= '1' and format ~= UNDER_WAY then return nil end
  -- A limit needs the accounts and policies, which may have yet to be converted.
  if name ~= 'migrate' and (name == 'limit' or not Names.is_public(name)) then
    Call.refuse('UNMIGRATED', 'call migrate first')
  end
  if kind == 'reads' then return nothing end
  if format == '1' then
    OldMeta.convert({ stage = 1 })
    Db.write('HSET', 'meta', 'format', UNDER_WAY)
  end
  return name == 'push' and prepare_push or hold_maintenance
end)

local function finish()
  Call.meta.migration = nil
  Db.write('HSET', 'meta', 'format', Build.format)
  Hints.due(Call.now)
end

-- migrate
-- Does some of the migration. Returns the stage's name, how much of it is done and its size; or nothing at the end.
Functions.register('migrate', 'updates', function()
  local progress = Call.meta.migration
  if not progress then return {} end
  -- No row is needed twice, so a cache would only take memory.
  Cache.discard()
  local stage = STAGES[progress.stage]
  if not progress.cursor then progress.cursor, progress.done, progress.total = '', 0, stage.size() end
  local count, cursor = stage.step(progress.cursor)
  progress.done, progress.cursor = progress.done + count, cursor
  if not cursor then progress.stage = progress.stage + 1 end
  if STAGES[progress.stage] then return { stage.name, progress.done, progress.total } end
  finish()
  return {}
end)

return {}
