-- What an operator does to jobs. All take CLIENT NUMBER first (see Once), and refuse with QUEUE_STATE.

-- Returns the unfinished job that has its unique key instead, if there is one.
local function revive(job)
  local extras = job.extras
  if extras.unique then
    local holder, unfinished = Unique.holder(extras.unique)
    if unfinished then return holder end
    Unique.take(extras.unique, job.id)
  end
  Jobs.revive(job)
end

-- queue_retry CLIENT NUMBER ID
Once.register('retry', 'drains', function(arguments)
  local job = Jobs.require(arguments[3])
  if job.state ~= 'dead' then
    Call.refuse('STATE', 'job %s is %s; only a dead job can be retried', job.id, job.state)
  end
  if job.extras.run then
    Call.refuse('STATE', 'job %s is part of a run; use `queue workflow retry %s`', job.id, job.extras.run)
  end
  local holder = revive(job)
  if holder then
    Call.refuse('STATE', 'job %s is unfinished and has the same unique key, "%s"', holder, job.extras.unique)
  end
  return {}
end)

-- queue_cancel CLIENT NUMBER ID
-- Returns the state that the job was in.
Once.register('cancel', 'drains', function(arguments)
  local job = Jobs.require(arguments[3])
  local was = job.state
  if was ~= 'waiting' and was ~= 'delayed' and was ~= 'running' then
    Call.refuse('STATE', 'job %s has already ended: it is %s', job.id, was)
  end
  Jobs.cancel(job)
  return { was }
end)

-- Acts on a page of a FILTER (JSON; see Scan). Returns the cursor to go on with or '', `before` for the next pages
-- (which keeps jobs pushed meanwhile out of it), how many it acted on and how many it left.
local function register_bulk(name, act)
  Once.register(name, 'drains', function(arguments)
    local filter = cjson.decode(arguments[3])
    filter.before = filter.before or string.format('%013x', state.stamp + 1)
    local jobs, cursor = Scan.page(filter)
    local left = act(jobs, filter.state) or 0
    return { cursor or '', filter.before, tostring(#jobs - left), tostring(left) }
  end)
end

-- queue_retry_all CLIENT NUMBER FILTER, with the state `dead`. It leaves those whose unique key is taken, and
-- those of workflow runs.
register_bulk('retry_all', function(jobs)
  local left = 0
  for _, job in ipairs(jobs) do left = left + ((job.extras.run or revive(job)) and 1 or 0) end
  return left
end)

-- queue_purge CLIENT NUMBER FILTER, with any state but `running`.
register_bulk('purge', function(jobs, job_state)
  if job_state == 'succeeded' or job_state == 'cancelled' then return Retention.delete(jobs) end
  for _, job in ipairs(jobs) do
    Jobs.withdraw(job)
    Jobs.drop_payload(job)
    if job_state ~= 'dead' then
      Unique.free(job)
      job.state, job.extras.error = 'cancelled', 'it was purged'
      if job.extras.run then RunJobs.ended(job) end
      if Answers.is_awaited(job.id) then Answers.give(job, '') end
    end
  end
end)

-- queue_pause CLIENT NUMBER ACCOUNT MILLISECONDS
-- ACCOUNT is q or g and then the name. MILLISECONDS is how long, 'forever', or 0 to resume.
-- Returns 1 if it was paused before, else 0.
Once.register('pause', 'drains', function(arguments)
  local account = Accounts.get(arguments[3])
  local was = Accounts.is_paused(account)
  Accounts.pause_until(account, arguments[4] == 'forever' and NEVER or now + arguments[4])
  Sweep.start('reserved')
  return { was and '1' or '0' }
end)

-- queue_forget CLIENT NUMBER ID
-- The command no longer waits for this job's answer.
Once.register('forget', 'drains', function(arguments)
  Answers.leave(arguments[3])
  return {}
end)
