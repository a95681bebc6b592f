-- Counts each failure of a run, and keeps a notice of it until a supervisor has logged it (workflow/failure_log.cpp).
-- The sorted set `run_failures` has the notices, by when they may be taken.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Hints = require('store/lua/hints')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Life = require('workflow/lua/life')
local Membership = require('fleet/lua/membership')
local Runs = require('workflow/lua/runs')

-- How long a notice that has been taken is left to its taker.
local HOLD_MS = 10000
local NOTICES_A_TAKE = 100

Life.stopped.add(function(run, failure)
  if run.status ~= 'failed' then return end
  Runs.add_to_tally('f' .. run.workflow .. '\t' .. run.cause, 1)
  Db.write('ZADD', 'run_failures', Call.now, cjson.encode({ run = run.id, version = run.version,
    workflow = run.workflow, step = run.step, cause = run.cause, error = failure.unquoted or run.error }))
  Call.spend(3)
  Hints.send('move')
end)

local function has_notices() return Index.earliest('run_failures') <= Call.now end

Membership.heartbeat.add(function(answer) answer.moves = answer.moves or has_notices() or nil end)

Hooks.pending.add(has_notices)

-- queue_run_failures
-- Returns some notices, which are given out again unless their taker says in time that it has logged them.
Functions.register('run_failures', 'updates', function()
  local notices = Index.due('run_failures', Call.now, NOTICES_A_TAKE)
  for _, notice in ipairs(notices) do Db.write('ZADD', 'run_failures', Call.now + HOLD_MS, notice) end
  return notices
end)

-- queue_run_failures_logged NOTICE...
Functions.register('run_failures_logged', 'updates', function(notices)
  Db.write_all('ZREM', 'run_failures', notices)
  return {}
end)

return {}
