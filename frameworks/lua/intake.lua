-- Taking a framework's messages as jobs; frameworks/holding.hpp has the steps, and frameworks/arrivals.hpp the JSON.
-- The hash `intake` has the field `store`, a random name for this store, and the mark of each holding list.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Discards = require('frameworks/lua/discards')
local Functions = require('store/lua/functions')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lacking = require('frameworks/lua/lacking')
local Limits = require('budgets/lua/limits')
local Maintenance = require('store/lua/maintenance')
local Push = require('jobs/lua/push')

-- The framework's own backlog may be what fills Redis, and only by running it does that shrink.
local WAITING_IN_A_FULL_REDIS = 100
local PLENTY = 1e6

-- queue_intake_open NAME
-- Returns the store's name, which is NAME if it had none.
Functions.register('intake_open', 'updates', function(arguments)
  local name = Db.read('HGET', 'intake', 'store')
  if not name then Db.write('HSET', 'intake', 'store', arguments[1]) end
  return name or arguments[1]
end)

local function add_dead(route, message, fault)
  local job = { id = Job.stamp_at(Clock.stamps(1)) .. route.tag, route = route, extras = { error = fault } }
  Job.set_payload(job, message)
  Jobs.finish(job, 'dead', '')
end

local function room_in(queue, most_waiting)
  if not queue then return PLENTY end
  local account = Accounts.get('q' .. queue)
  return math.max(0, math.min(PLENTY, most_waiting - account.waiting,
    (Limits.of(account).max_waiting or Call.NEVER) - account.waiting - account.delayed))
end

-- Returns the new mark.
local function add(request, arguments, room)
  Maintenance.run()
  local count = 1
  if request.fault then
    add_dead(Job.route(arguments[2]), arguments[3], request.fault)
  else
    count = #Push.runs(arguments, 2, room) / Job.ID_LENGTH
  end
  if count == 0 then return request.known end
  local mark = { batch = request.start.batch, taken = request.start.taken + count }
  Db.write('HSET', 'intake', request.mark_name, cmsgpack.pack(mark))
  Discards.want(request.handler, request.wants_discards)
  Lacking.note(request.lacking or {})
  return mark
end

local function take(arguments, most_waiting)
  local request, reply = cjson.decode(arguments[1]), {}
  if request.mark_name then
    local packed = Db.read('HGET', 'intake', request.mark_name)
    reply.mark = packed and cmsgpack.unpack(packed) or { batch = '', taken = 0 }
    reply.is_stale = reply.mark.batch ~= request.known.batch or reply.mark.taken ~= request.known.taken
    if not reply.is_stale then reply.mark = add(request, arguments, room_in(request.queue, most_waiting)) end
  end
  reply.room = room_in(request.queue, most_waiting)
  return cjson.encode(reply)
end

-- queue_intake REQUEST [ROUTE EXTRAS TERMS COUNT MESSAGE...]...
-- The runs are those of queue_push_batch. With a `fault` they are only ROUTE MESSAGE, which becomes a dead job.
Functions.register('intake', 'adds', function(arguments) return take(arguments, Call.NEVER) end)

-- queue_intake_few: the same, for when Redis has refused that for memory and is the source too.
Functions.register('intake_few', 'updates', function(arguments) return take(arguments, WAITING_IN_A_FULL_REDIS) end)
