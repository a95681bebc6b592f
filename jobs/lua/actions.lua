-- Retrying, cancelling and purging: one job, or a page of a filter. What changes jobs takes CLIENT NUMBER first (see
-- store/lua/once.lua), and refuses with QUEUE_STATE.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Once = require('store/lua/once')
local Records = require('jobs/lua/records')
local Retention = require('jobs/lua/retention')
local Scan = require('jobs/lua/scan')
local Unique = require('jobs/lua/unique')

local OBJECTIONS_A_PAGE = 3
-- The cursor of the first page, where '' would say that there is no more.
local FROM_THE_START = '\1'

-- An action has `objection(job)`, which returns why it cannot be done, if it cannot; and `apply(job)`.
local ACTIONS = { retry = {}, cancel = {}, purge = {} }

function ACTIONS.retry.objection(job)
  if job.state == 'dead' then return Hooks.may_retry.first(job) end
  if job.state == 'failed' then
    return string.format('job %s has failed, and its framework has it: retry it there', job.id)
  end
  return string.format('job %s is %s; only a dead job can be retried', job.id, job.state)
end

function ACTIONS.retry.apply(job)
  if job.extras.unique then Unique.take(job.extras.unique, job.id) end
  Jobs.revive(job)
end

function ACTIONS.cancel.objection(job)
  if Jobs.is_unfinished(job) or job.state == 'dead' and Hooks.may_cancel_dead.first(job) then return nil end
  return string.format('job %s has already ended: it is %s', job.id, job.state)
end

function ACTIONS.cancel.apply(job)
  if job.state == 'dead' then Jobs.cancel_dead(job) else Jobs.cancel(job) end
end

function ACTIONS.purge.objection() end

ACTIONS.purge.apply = Jobs.purge

local function fit_job(action, id)
  local job = Jobs.require(id)
  local objection = action.objection(job)
  if objection then Call.refuse('STATE', '%s', objection) end
  return job
end

-- queue_retry CLIENT NUMBER ID, and queue_cancel likewise
-- Returns the state that the job was in.
local function register_single(name)
  Once.register(name, 'updates', function(arguments)
    local job = fit_job(ACTIONS[name], arguments[3])
    local was = job.state
    ACTIONS[name].apply(job)
    return { was }
  end)
end

register_single('retry')
register_single('cancel')

-- queue_purge_job CLIENT NUMBER ID
Once.register('purge_job', 'updates', function(arguments)
  local job = Jobs.require(arguments[3])
  if not Records.IS_RETAINED[job.state] then
    Jobs.purge(job)
    return {}
  end
  -- Only a scan finds the bundle that a record is indexed in.
  local stamp, ended_at = Job.time_of(job.id), Clock.wall(job.ended_at)
  local filter = { state = job.state, after = Job.stamp_at(stamp - 1), before = Job.stamp_at(stamp + 1),
    handler = job.route.handler, group = job.route.group, by_end = ended_at and not job.route.group,
    since_ms = ended_at, until_ms = ended_at and ended_at + 1 }
  local jobs
  repeat
    jobs, filter.cursor = Scan.page(filter)
  until jobs[1] or not filter.cursor
  if not jobs[1] then Call.refuse('STATE', 'job %s is still being ended', job.id) end
  Retention.delete(jobs)
  return {}
end)

-- queue_rehearse ACTION ID
-- Answers as that function would, and changes nothing.
Functions.register('rehearse', 'reads', function(arguments)
  return { fit_job(ACTIONS[arguments[1]], arguments[2]).state }
end)

-- `act(jobs, state)` returns how many of the page's jobs it left. If it stops early, it also returns how many it has
-- acted on. Those no longer match, so the page is read again for the rest.
local function on_page(action, filter_text, act)
  local filter = cjson.decode(filter_text)
  -- A cancel of many that is run again must not undo the first one's word to the framework.
  filter.spares_discards = action == ACTIONS.cancel
  filter.before = filter.before or Job.stamp_at(Call.meta.stamp + 1)
  if filter.cursor == FROM_THE_START or filter.cursor == '' then filter.cursor = nil end
  local jobs, cursor = Scan.page(filter)
  local left, done = act(jobs, filter.state)
  if done then return { filter.cursor or FROM_THE_START, filter.before, tostring(done), '0' } end
  return { cursor or '', filter.before, tostring(#jobs - left), tostring(left) }
end

local function apply_to_all(action, jobs)
  local left, allowance = 0, Call.allowance()
  for i, job in ipairs(jobs) do
    if Call.steps >= allowance and i - 1 > left then return left, i - 1 - left end
    if action.objection(job) then left = left + 1 else action.apply(job) end
  end
  return left
end

-- queue_retry_all CLIENT NUMBER FILTER, and queue_cancel_all and queue_purge likewise
-- Acts on a page of the FILTER (see jobs/lua/filter.lua). Returns the cursor to go on with or ''; `before` for the next
-- pages, which keeps later pushes out of them; how many jobs it acted on; and how many it left.
local function register_bulk(name, action)
  Once.register(name, 'updates', function(arguments)
    return on_page(action, arguments[3], function(jobs, state)
      if action ~= ACTIONS.purge or not Records.IS_RETAINED[state] then return apply_to_all(action, jobs) end
      Retention.delete(jobs)
      return 0
    end)
  end)
end

register_bulk('retry_all', ACTIONS.retry)
register_bulk('cancel_all', ACTIONS.cancel)
register_bulk('purge', ACTIONS.purge)

-- queue_rehearse_all ACTION FILTER
-- Answers as that action would, and changes nothing. Then comes JSON: some `objections`, and the unique `keys` that
-- retries would take, for only the first job to ask for each gets it.
Functions.register('rehearse_all', 'reads', function(arguments)
  local action, objections, keys = ACTIONS[arguments[1]], {}, {}
  local reply = on_page(action, arguments[2], function(jobs)
    local left = 0
    for _, job in ipairs(jobs) do
      local objection = action.objection(job)
      if objection then left = left + 1 end
      if left <= OBJECTIONS_A_PAGE then objections[#objections + 1] = objection or nil end
      if not objection and action == ACTIONS.retry then keys[#keys + 1] = job.extras.unique end
    end
    return left
  end)
  reply[#reply + 1] = cjson.encode({ objections = objections, keys = keys })
  return reply
end)

return {}
