-- A job's changes of state. Jobs.take_out leaves a job nowhere; the others put a job that is nowhere somewhere.
-- The sorted set `delayed` has the delayed jobs, by when they are due.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Dead = require('jobs/lua/dead')
local Hints = require('store/lua/hints')
local History = require('jobs/lua/history')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Input = require('store/lua/input')
local Job = require('jobs/lua/job')
local Lanes = require('jobs/lua/lanes')
local Maintenance = require('store/lua/maintenance')
local Records = require('jobs/lua/records')
local Retention = require('jobs/lua/retention')
local Running = require('jobs/lua/running')

local Jobs = {}

local PROMOTED_A_CALL = 200
-- So many of the earliest and of the latest are promoted even in a call that has spent its steps, so that delays go on
-- under any load.
local ALWAYS_PROMOTED = 16

function Jobs.find(id)
  if not Job.is_id(id) then return nil end
  local job = Records.get(id) or Running.get(id) or Lanes.find(id) or Hooks.find.first(id)
  return job and not job.is_cancelled and job or nil
end

function Jobs.require(id, code)
  return Jobs.find(id) or Call.refuse(code or 'STATE', 'there is no job %s', Input.quote(id))
end

function Jobs.is_unfinished(job) return job.state == 'waiting' or job.state == 'delayed' or job.state == 'running' end

-- `members` are the jobs' entries, oldest first, each after the route's `prefix`.
function Jobs.enqueue_all(route, members)
  Accounts.count_waiting(route, #members)
  Lanes.add(route, members)
end

-- A job whose extras say `held` waits aside, until Jobs.release.
function Jobs.enqueue(job)
  if not job.extras.held then return Jobs.enqueue_all(job.route, { job.route.prefix .. Job.entry(job) }) end
  Accounts.count_waiting(job.route, 1)
  Accounts.count_aside(job.route, 1)
  Records.put(job, 'waiting')
end

function Jobs.delay(job, milliseconds)
  job.extras.due = Call.now + milliseconds
  if milliseconds <= 0 then return Jobs.enqueue(job) end
  local at = job.extras.due + 1 -- the clock is rounded down
  Accounts.count_delayed(job.route, 1)
  Records.put(job, 'delayed')
  Db.write('ZADD', 'delayed', string.format('%d', at), job.id)
  Hints.due(at)
end

-- A job that is set aside still counts as waiting, and holds up nobody behind it.
function Jobs.set_aside(job)
  Lanes.remove(job)
  Records.put(job, 'waiting')
  Accounts.count_aside(job.route, 1)
end

function Jobs.is_aside(job) return job.state == 'waiting' and job.record_size ~= nil end

function Jobs.return_to_lane(job)
  Records.remove(job)
  Accounts.count_aside(job.route, -1)
  Lanes.add(job.route, { job.route.prefix .. Job.entry(job) })
end

-- For a waiting, delayed or dead job.
function Jobs.take_out(job)
  if job.record_size then Records.remove(job) else Lanes.remove(job) end
  if job.state == 'waiting' then
    Accounts.count_waiting(job.route, -1)
    if job.record_size then Accounts.count_aside(job.route, -1) end
  elseif job.state == 'delayed' then
    Accounts.count_delayed(job.route, -1)
    Db.write('ZREM', 'delayed', job.id)
  else
    Dead.unlist(job)
  end
end

-- For a held job, which is waiting or delayed.
function Jobs.release(job)
  Call.spend(3)
  if job.state == 'waiting' then Jobs.take_out(job) end
  job.extras.held = nil
  if job.state == 'waiting' then Jobs.delay(job, 0) else Records.put(job, 'delayed') end
end

-- Gives a dead job fresh attempts.
function Jobs.revive(job)
  Jobs.take_out(job)
  for _, key in ipairs({ 'attempts', 'interruptions', 'laters', 'put_off_at', 'solo', 'error' }) do
    job.extras[key] = nil
  end
  Hooks.revived.run(job)
  Jobs.delay(job, 0)
end

local function record(job, state, result)
  local meta = Call.meta
  if state == 'succeeded' or state == 'failed' then meta[state] = (meta[state] or 0) + 1 end
  if state == 'dead' then
    Dead.add(job)
  elseif Retention.keeps() then
    Retention.keep(Job.stamp_of(job.id), state, job.route, Job.entry(job), result,
      state == 'succeeded' and History.success(job.ticket) or Records.ending(), job.extras.blob)
  else
    Job.drop_payload(job)
  end
end

-- Records the job's final state: succeeded, failed, dead or cancelled.
function Jobs.finish(job, state, result)
  job.state, job.ended_at = state, Call.now
  Hooks.ended.run(job, result)
  record(job, state, result)
end

function Jobs.cancel_dead(job)
  Jobs.take_out(job)
  Hooks.dismissed.run(job, 'cancelled')
  record(job, 'cancelled', '')
end

-- Leaves an unfinished job nowhere. A running one holds its limits until its worker reports that the process is gone.
local function stop(job)
  if job.state ~= 'running' then return Jobs.take_out(job) end
  Running.cancel(job)
  Hints.send('cancel ' .. job.id)
  History.add(job, 'interrupted', 'cancelled')
  job.extras.also, job.extras.progress, job.lingers = nil, nil, true
  Job.count(job, 'attempts')
end

function Jobs.cancel(job)
  stop(job)
  Jobs.finish(job, 'cancelled', '')
end

-- Deletes an unfinished or dead job, and keeps no record.
function Jobs.purge(job)
  if job.state == 'dead' then
    Jobs.take_out(job)
    Hooks.dismissed.run(job, 'purged')
  else
    stop(job)
    job.state, job.ended_at, job.extras.error = 'cancelled', Call.now, 'it was purged'
    if job.lingers then Hooks.ended.run(job, '') else Hooks.withdrawn.run(job) end
  end
  Job.drop_payload(job)
end

-- For Hooks.may_start: the action that makes a waiting job dead, since what it needs has gone from Redis.
function Jobs.dead_for_lack_of(what)
  return function(job)
    job.extras.error = what .. ' is gone from Redis: it was evicted, or its key was deleted'
    Jobs.take_out(job)
    Jobs.finish(job, 'dead', '')
  end
end

Hooks.may_start.add(function(extras, _, _, id)
  return extras.blob and Db.read('HEXISTS', 'blobs', id) == 0 and Jobs.dead_for_lack_of('its payload')
end)

-- Some of the delayed jobs that are due. Past one call's worth, those that came due last are among the first, so that a
-- flood of one tenant's jobs makes no later job late.
local function due_ids()
  local due = Index.due('delayed', Call.now, PROMOTED_A_CALL + ALWAYS_PROMOTED)
  if #due < PROMOTED_A_CALL + ALWAYS_PROMOTED then return due, Index.earliest('delayed', #due) end
  local ids = Db.read('ZRANGE', 'delayed', Call.now, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, ALWAYS_PROMOTED)
  for i = 1, PROMOTED_A_CALL do ids[ALWAYS_PROMOTED + i] = due[i] end
  return ids, Call.now
end

Maintenance.add(function()
  if Call.meta.delayed == 0 then return Call.NEVER end
  local due, next_at = due_ids()
  for i, text in ipairs(Records.texts(due)) do
    if i > 2 * ALWAYS_PROMOTED and Call.is_spent() then return Call.now end
    local job = Records.parse(text)
    Call.spend(2 + Job.extra_steps(job.extras))
    Jobs.take_out(job)
    local longer = Hooks.delay_ended.first(job)
    if longer then Jobs.delay(job, longer) else Jobs.enqueue(job) end
  end
  return next_at
end)

return Jobs
