-- A framework must hear of a job that is cancelled before its worker has it, or the job's unique lock stays held, and
-- its chord, batch or result is awaited for ever. So such a cancel pushes a discard: a job with the same payload and
-- class, and with `discard` in its extras, which the shim reports to the framework and does not run.
-- The hash `discarding` has the handlers whose frameworks want that, so that it is known with no pool running.

local Db = require('store/lua/db')
local FollowUps = require('jobs/lua/follow_ups')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Limits = require('budgets/lua/limits')
local Records = require('jobs/lua/records')

local Discards = {}

-- Stands in for a handler's concurrency_group, since a discard asks nothing of that provider.
local PROVIDER = 'queue:discards'

local function is_wanted(handler) return Db.read('HEXISTS', 'discarding', handler) == 1 end

-- Writes only if that changes something, so it may be said in every call.
function Discards.want(handler, wanted)
  if is_wanted(handler) == (wanted and true or false) then return end
  if wanted then Db.write('HSET', 'discarding', handler, '') else Db.write('HDEL', 'discarding', handler) end
end

local function discard(job)
  local route, extras = job.route, job.extras
  if not extras.class or extras.discard or not is_wanted(route.handler) then return end
  FollowUps.push_to(Job.route_for({ queue = route.queue, handler = route.handler, priority = route.priority, cost = 0,
    tokens = 0, step_group = Limits.groups_of(route.handler)[1] and PROVIDER or nil }),
    { class = extras.class, discard = true, cost = 0, tokens = 0 }, Job.whole_payload(job))
end

-- The shim hears of a running job from its worker.
Hooks.ended.add(function(job)
  if job.state == 'cancelled' and not job.lingers then discard(job) end
end)

-- Unless the job was claimed and never begun. One that was purged has no record.
Hooks.process_gone.add(function(job, outcome)
  local record = job.extras.class and outcome.kind == 'unstarted' and Records.get(job.id)
  if record then discard(record) end
end)

Hooks.may_cancel_dead.add(function(job) return job.extras.class end)

Hooks.dismissed.add(function(job, how)
  if how == 'cancelled' then discard(job) end
end)

return Discards
