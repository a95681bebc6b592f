-- What users do to runs. The functions for any client refuse only with QUEUE_INPUT and QUEUE_FULL; the command line's
-- take CLIENT NUMBER first (see store/lua/once.lua), and refuse with QUEUE_STATE where a run is missing or in the wrong
-- state.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Functions = require('store/lua/functions')
local Guardrails = require('workflow/lua/guardrails')
local Input = require('store/lua/input')
local Jobs = require('jobs/lua/jobs')
local Life = require('workflow/lua/life')
local Maintenance = require('store/lua/maintenance')
local Objections = require('workflow/lua/objections')
local Once = require('store/lua/once')
local Policy = require('fleet/lua/policy')
local Published = require('workflow/lua/published')
local Resume = require('workflow/lua/resume')
local Runs = require('workflow/lua/runs')
local Trees = require('workflow/lua/trees')
local Unique = require('jobs/lua/unique')
local Waits = require('workflow/lua/waits')
local Walker = require('workflow/lua/walker')
local Walks = require('workflow/lua/walks')

-- Makes the new run a descendant of the one whose step starts it. One that the store does not have has no say.
-- A job that cleans up after a run starts runs of their own, in the same group.
local function adopt(row, options, code)
  local parent, job = Runs.find(options.parent), options.job and Jobs.find(options.job)
  if not parent then return end
  row.group = parent.group or row.group
  row.queue, row.priority = row.queue or parent.queue, row.priority or parent.priority
  if job and job.extras.cleanup then return end
  local stopped = Life.stopped_in_chain(parent)
  if stopped then Call.refuse(code, 'run %s is %s, so nothing can start under it', stopped.id, stopped.status) end
  local breach = Guardrails.check_children(parent, 1)
  if Life.trip(parent, breach) then Call.refuse('FULL', '%s', breach.error) end
  Guardrails.add(parent, 'started', 1)
  row.parent = parent.id
end

local function start(workflow, initial_state, options, code)
  local key = options.idempotency_key and workflow .. '\t' .. options.idempotency_key
  local holder = key and Unique.holder(key)
  if holder then return holder end
  local policy = options.policy or Published.policy_with(workflow)
    or Call.refuse('INPUT', 'no config with a workflow %s has been published', Input.quote(workflow))
  local outline = Published.outline(policy, workflow)
  local refusal = Guardrails.too_many_running(workflow, outline.limits, 1)
  if refusal then
    Runs.add_to_tally('gmax_running', 1)
    Call.refuse('FULL', '%s', refusal)
  end
  local row = { workflow = workflow, policy = policy, key = key, queue = options.queue, group = options.group,
    priority = options.priority, marks = options.marks, traceparent = options.traceparent }
  if options.parent then adopt(row, options, code) end
  return Life.begin(row, outline, initial_state == '' and '{}' or initial_state).id
end

local START_OPTIONS = {
  idempotency_key = Input.name, queue = Input.name, group = Input.name, priority = Input.priority, parent = Input.name,
  traceparent = Input.traceparent,
}

-- queue_start WORKFLOW STATE [OPTION VALUE]...
-- For any client. Returns the run's id.
Functions.register('start', 'adds', function(arguments)
  if #arguments < 2 then Call.refuse('INPUT', 'queue_start takes WORKFLOW STATE [OPTION VALUE]...') end
  local workflow, initial_state = Input.name('workflow', arguments[1]), Input.payload('the state', arguments[2])
  local options = Input.options(arguments, 3, START_OPTIONS)
  Maintenance.run()
  return start(workflow, initial_state, options, 'INPUT')
end)

-- queue_run_start CLIENT NUMBER WORKFLOW STATE OPTIONS
-- OPTIONS is JSON: those of queue_start, policy (the command's own, if it has the workflow), job (that the command
-- runs in) and await (it will call queue_run_forget).
-- Returns the run's id, or nothing if the policy must be put first.
Once.register('run_start', 'adds', function(arguments)
  local options = cjson.decode(arguments[5])
  if options.policy and not Policy.is_complete(options.policy) then return {} end
  local id = start(arguments[3], arguments[4], options, 'STATE')
  local run = options.await and Runs.find(id)
  if run then Trees.count_waiter(run, 1) end
  return { id }
end)

-- queue_run_forget CLIENT NUMBER ID
Once.register('run_forget', 'updates', function(arguments)
  local run = Runs.find(arguments[3])
  if run then Trees.count_waiter(run, -1) end
  return {}
end)

local function signal(id, event, json, step, code)
  local run, is_listed = Runs.require(id, code), false
  if not Life.is_live(run) then Call.refuse(code, 'run %s has ended: it is %s', id, run.status) end
  if step and step ~= run.step then Call.refuse(code, 'run %s is at step "%s", not "%s"', id, run.step, step) end
  for _, each in ipairs(run.events or {}) do is_listed = is_listed or each == event end
  if not is_listed then
    Call.refuse('INPUT', 'step "%s" has no event "%s"; it takes %s', run.step, event,
      run.events and table.concat(run.events, ', ') or 'none')
  end
  if run.signal then Call.refuse(code, 'step "%s" has had the signal "%s" already', run.step, run.signal) end
  if run.lapsed or run.work and run.work.has_failed then
    Call.refuse(code, 'step "%s" has %s', run.step, run.lapsed and 'timed out' or 'failed')
  end
  Waits.clear(run)
  run.signal = event
  Db.write('HSET', Runs.key('results', run), 'signal', json or '')
  Runs.bump_version(run)
  Runs.settle(run)
end

-- queue_signal RUN EVENT [JSON] [step NAME]
-- For any client.
Functions.register('signal', 'updates', function(arguments)
  if #arguments < 2 then Call.refuse('INPUT', 'queue_signal takes RUN EVENT [JSON] [step NAME]') end
  local has_json = #arguments % 2 == 1
  local event, json = Input.name('event', arguments[2]), Input.payload('the JSON', has_json and arguments[3] or '')
  local options = Input.options(arguments, has_json and 4 or 3, { step = Input.name })
  Maintenance.run()
  signal(arguments[1], event, json, options.step, 'INPUT')
  return redis.status_reply('OK')
end)

-- queue_run_signal CLIENT NUMBER ID EVENT JSON [STEP]
Once.register('run_signal', 'updates', function(arguments)
  signal(arguments[3], arguments[4], arguments[5], arguments[6], 'STATE')
  return {}
end)

local function refuse_for(objection)
  if objection then Call.refuse('STATE', '%s', objection) end
end

-- The next three return the id of the run's root, for queue_run_walk.

-- queue_run_cancel CLIENT NUMBER ID
Once.register('run_cancel', 'updates', function(arguments)
  local run = Runs.require(arguments[3])
  refuse_for(Objections.cancel(run))
  if run.status == 'succeeded' then
    Walks.start(run, 'cancel')
  else
    Life.stop(run, 'cancelled')
    Life.tell_ancestors(run)
  end
  return { Runs.root(run).id }
end)

-- queue_run_retry CLIENT NUMBER ID LATEST [POLICY]
-- Resumes the run, and its failed ancestors. With LATEST 1 they take the guardrails of POLICY, else the last
-- published. After the root's id it returns 'resumed', 'missing' (put POLICY first) or 'busy' (finish the walks first).
Once.register('run_retry', 'updates', function(arguments)
  local run, policy = Runs.require(arguments[3]), arguments[5]
  local chain, root = Runs.chain(run), Runs.root(run).id
  if Walks.is_under_way(root) then return { root, 'busy' } end
  if policy and not Policy.is_complete(policy) then return { root, 'missing' } end
  refuse_for(Objections.retry(run))
  if not (policy and Published.outline(policy, run.workflow)) then policy = Published.policy_with(run.workflow) end
  if arguments[4] == '1' and not policy then
    Call.refuse('INPUT', 'no config has the workflow "%s" any more, so it has no current guardrails', run.workflow)
  end
  local latest = arguments[4] == '1' and Published.outline(policy, run.workflow)
  local refusal = Guardrails.too_many_running(run.workflow, (latest or run).limits, 1)
  if refusal then Call.refuse('FULL', '%s', refusal) end
  for i = #chain, 1, -1 do
    if latest and not Runs.is_unfinished(chain[i]) then Life.take_guardrails(chain[i], policy) end
    if chain[i].status == 'failed' then Resume.run(chain[i]) end
    if chain[i].status == 'failed' then break end
  end
  return { root, 'resumed' }
end)

-- queue_run_purge CLIENT NUMBER ID
-- After the root's id it returns 'purged', or 'busy' as above.
Once.register('run_purge', 'updates', function(arguments)
  local run = Runs.require(arguments[3])
  local root = Runs.root(run).id
  if Walks.is_under_way(root) then return { root, 'busy' } end
  refuse_for(Objections.purge(run))
  Walker.delete(run)
  return { root, 'purged' }
end)

return { start = start }
