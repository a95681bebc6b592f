-- Jobs that expire. Their extras have `expires`, a time of Call.now, or `expires_at`, one of the wall clock. The sorted
-- set `deadlines` has their ids by that time. `meta.next_deadline` is no later than its first, and nil if it is empty.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Hints = require('store/lua/hints')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Maintenance = require('store/lua/maintenance')

local Deadlines = {}

-- So many expire even in a call that has spent its steps.
local EXPIRED_A_CALL, ALWAYS_EXPIRED = 40, 8

local function deadline_of(extras) return extras.expires or Clock.from_wall(extras.expires_at) end

local function is_past(extras) return (deadline_of(extras) or Call.NEVER) <= Call.now end

local function watch(job)
  local at = deadline_of(job.extras)
  if not at then return end
  Db.write('ZADD', 'deadlines', string.format('%d', at), job.id)
  Call.meta.next_deadline = math.min(at, Call.meta.next_deadline or at)
  Hints.due(at)
end

local function forget(job)
  if job.extras.expires or job.extras.expires_at then Db.write('ZREM', 'deadlines', job.id) end
end

-- Gives the job the deadline of a push's terms, or none.
function Deadlines.set(job, terms)
  forget(job)
  job.extras.expires, job.extras.expires_at = terms.expires_in and Call.now + terms.expires_in, terms.expires_at
  watch(job)
end

local function expire(job)
  local last_error = job.extras.error
  job.extras.error = Job.has_started(job)
    and 'it expired before it could start again' .. (last_error and ', after: ' .. last_error or '')
    or 'it expired before it started'
  Jobs.cancel(job)
end

Hooks.pushed.add(Deadlines.set)

Hooks.may_start.add(function(extras) return is_past(extras) and expire end)

-- A job that was running at its deadline has left the set.
Hooks.attempt_ended.add(function(job)
  if is_past(job.extras) then watch(job) end
end)

Hooks.ended.add(forget)

Hooks.withdrawn.add(forget)

Hooks.may_retry.add(function(job)
  return is_past(job.extras) and string.format('job %s has expired, so it may not start again; push a new one', job.id)
end)

Hooks.revived.add(watch)

Maintenance.add(function()
  local meta = Call.meta
  if (meta.next_deadline or Call.NEVER) > Call.now then return meta.next_deadline or Call.NEVER end
  for i, id in ipairs(Index.due('deadlines', Call.now, EXPIRED_A_CALL)) do
    if i > ALWAYS_EXPIRED and Call.is_spent() then break end
    Call.spend(4)
    -- Each is looked up in its turn, since the end of one may move another.
    local job = Jobs.find(id)
    if not job or job.state == 'running' then
      Db.write('ZREM', 'deadlines', id)
    elseif is_past(job.extras) then
      expire(job)
    else
      watch(job) -- the wall clock has been set back
    end
  end
  local next_at = Index.earliest('deadlines')
  meta.next_deadline = next_at < Call.NEVER and next_at or nil
  return next_at
end)

return Deadlines
