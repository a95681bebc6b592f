-- A workflow's `on_failure`: one job for each failure of a run, pushed by the call that fails it.

local CleanupJobs = require('workflow/lua/cleanup_jobs')
local Db = require('store/lua/db')
local Life = require('workflow/lua/life')
local Published = require('workflow/lua/published')
local Runs = require('workflow/lua/runs')

-- Any client can start a run with any text, and only its first move makes sure that this is JSON.
local function state_as_json(run)
  local state = Db.read('GET', Runs.key('state', run))
  local is_json = state and run.cause ~= 'bad_state' and (run.transitions > 0 or pcall(cjson.decode, state))
  return is_json and state or 'null'
end

Life.stopped.add(function(run)
  local handler = run.status == 'failed' and Published.outline(run.policy, run.workflow).on_failure
  if not handler then return end
  local facts = string.format('{"run":"%s","workflow":%s,"status":"failed","step":%s,"error":%s,"state":', run.id,
    cjson.encode(run.workflow), cjson.encode(run.step), cjson.encode(run.error))
  run.told = CleanupJobs.push(run, handler, run.step, 0, facts .. state_as_json(run) .. '}')
end)

return {}
