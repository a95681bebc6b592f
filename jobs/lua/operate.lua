-- What an operator does to jobs. All take CLIENT NUMBER first (see store/lua/once.lua), and refuse with QUEUE_STATE.

local Accounts = require('budgets/lua/accounts')
local Answers = require('jobs/lua/answers')
local Call = require('store/lua/call')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Once = require('store/lua/once')
local Reconsider = require('jobs/lua/reconsider')
local Retention = require('jobs/lua/retention')
local Scan = require('jobs/lua/scan')
local Unique = require('jobs/lua/unique')

-- Returns why the dead job cannot be retried, if it cannot.
local function retry(job)
  local objection = Hooks.may_retry.first(job)
  if objection then return objection end
  if job.extras.unique then Unique.take(job.extras.unique, job.id) end
  Jobs.revive(job)
end

-- queue_retry CLIENT NUMBER ID
Once.register('retry', 'updates', function(arguments)
  local job = Jobs.require(arguments[3])
  if job.state ~= 'dead' then
    Call.refuse('STATE', 'job %s is %s; only a dead job can be retried', job.id, job.state)
  end
  local objection = retry(job)
  if objection then Call.refuse('STATE', '%s', objection) end
  return {}
end)

-- queue_cancel CLIENT NUMBER ID
-- Returns the state that the job was in.
Once.register('cancel', 'updates', function(arguments)
  local job = Jobs.require(arguments[3])
  local was = job.state
  if Jobs.is_unfinished(job) then
    Jobs.cancel(job)
  elseif was == 'dead' and Hooks.may_cancel_dead.first(job) then
    Jobs.cancel_dead(job)
  else
    Call.refuse('STATE', 'job %s has already ended: it is %s', job.id, was)
  end
  return { was }
end)

-- Acts on a page of a FILTER (JSON; see jobs/lua/scan.lua). The function returns the cursor to go on with or '';
-- `before` for the next pages, which keeps later pushes out of them; how many jobs it acted on; and how many it left.
local function register_bulk(name, act)
  Once.register(name, 'updates', function(arguments)
    local filter = cjson.decode(arguments[3])
    filter.before = filter.before or Job.stamp_at(Call.meta.stamp + 1)
    local jobs, cursor = Scan.page(filter)
    local left = act(jobs, filter.state) or 0
    return { cursor or '', filter.before, tostring(#jobs - left), tostring(left) }
  end)
end

-- queue_retry_all CLIENT NUMBER FILTER, with the state `dead`. It leaves those that queue_retry would refuse.
register_bulk('retry_all', function(jobs)
  local left = 0
  for _, job in ipairs(jobs) do left = left + (retry(job) and 1 or 0) end
  return left
end)

-- queue_purge CLIENT NUMBER FILTER, with any state but `running`.
register_bulk('purge', function(jobs, state)
  if state == 'succeeded' or state == 'cancelled' then return Retention.delete(jobs) end
  for _, job in ipairs(jobs) do
    Jobs.take_out(job)
    Job.drop_payload(job)
    if state == 'dead' then
      Hooks.dismissed.run(job)
    else
      job.state, job.extras.error = 'cancelled', 'it was purged'
      Hooks.withdrawn.run(job)
    end
  end
end)

-- queue_pause CLIENT NUMBER ACCOUNT MILLISECONDS
-- ACCOUNT is q or g and then the name. MILLISECONDS is how long, 'forever', or 0 to resume.
-- Returns 1 if it was paused before, else 0.
Once.register('pause', 'updates', function(arguments)
  local account = Accounts.get(arguments[3])
  local was = Accounts.is_paused(account)
  Accounts.pause_for(account, arguments[4] == 'forever' and Call.NEVER or tonumber(arguments[4]))
  Reconsider.reservations()
  return { was and '1' or '0' }
end)

-- queue_forget CLIENT NUMBER ID
-- The command no longer waits for this job's answer.
Once.register('forget', 'updates', function(arguments)
  Answers.leave(arguments[3])
  return {}
end)

return {}
