-- A framework must hear of a job that is cancelled before its worker has it, or the job's unique lock stays held, and
-- its chord, batch or result is awaited for ever. So such a cancel pushes a discard: a job with the same payload and
-- class, and with `discard` in its extras, which the shim reports to the framework and does not run.
-- The hash `discarding` has the handlers whose frameworks want that, so that it is known with no pool running.
-- A discard has no group, so that no limit of the tenant's holds it. It has the job's as `of_group` in its extras, and
-- is in the index `discards` under that, for a removal to find. When it is over, it loses that and its payload.

local Db = require('store/lua/db')
local FollowUps = require('jobs/lua/follow_ups')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Limits = require('budgets/lua/limits')
local Records = require('jobs/lua/records')
local Removal = require('jobs/lua/removal')

local Discards = {}

-- Stands in for a handler's concurrency_group, since a discard asks nothing of that provider.
local PROVIDER = 'queue:discards'
local REMOVED_A_STEP = 32

local function is_wanted(handler) return Db.read('HEXISTS', 'discarding', handler) == 1 end

-- Writes only if that changes something, so it may be said in every call.
function Discards.want(handler, wanted)
  if is_wanted(handler) == (wanted and true or false) then return end
  if wanted then Db.write('HSET', 'discarding', handler, '') else Db.write('HDEL', 'discarding', handler) end
end

local function discard(job)
  local route, extras = job.route, job.extras
  if not extras.class or extras.discard or not is_wanted(route.handler) then return end
  local id = FollowUps.push_to(Job.route_for({ queue = route.queue, handler = route.handler, priority = route.priority,
    cost = 0, tokens = 0, step_group = Limits.groups_of(route.handler)[1] and PROVIDER or nil }),
    { class = extras.class, discard = true, of_group = route.group, cost = 0, tokens = 0 }, Job.whole_payload(job))
  if route.group then Index.add('discards', route.group .. '\t' .. id) end
end

local function strip(job)
  if not job.extras.discard then return end
  if job.extras.of_group then Index.remove('discards', job.extras.of_group .. '\t' .. job.id) end
  job.extras.of_group = nil
  Job.set_payload(job, '')
end

Hooks.ended.add(function(job)
  -- A dead discard may be retried.
  if job.state ~= 'dead' then strip(job) end
  -- The shim hears of a running job from its worker.
  if job.state == 'cancelled' and not job.lingers then discard(job) end
end)

Hooks.withdrawn.add(strip)

-- Unless the job was claimed and never begun. One that was purged has no record.
Hooks.process_gone.add(function(job, outcome)
  local record = job.extras.class and outcome.kind == 'unstarted' and Records.get(job.id)
  if record then discard(record) end
end)

Hooks.may_cancel_dead.add(function(job) return job.extras.class end)

Hooks.dismissed.add(function(job, how)
  strip(job)
  if how == 'cancelled' then discard(job) end
end)

Removal.add('erase', function(removal, cursor)
  local members = Index.after('discards', cursor, REMOVED_A_STEP, removal.group .. '\t')
  for _, member in ipairs(members) do
    local job = Jobs.find(string.sub(member, -Job.ID_LENGTH))
    if job then Jobs.purge(job) end
  end
  return members[REMOVED_A_STEP]
end)

return Discards
