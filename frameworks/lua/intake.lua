-- Taking a framework's messages as jobs; frameworks/holding.hpp has the steps, and frameworks/arrivals.hpp the JSON.
-- The hash `intake` has the field `store`, a random name for this store, and the mark of each holding list by its key.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Db = require('store/lua/db')
local Discards = require('frameworks/lua/discards')
local Functions = require('store/lua/functions')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lacking = require('frameworks/lua/lacking')
local Maintenance = require('store/lua/maintenance')
local Push = require('jobs/lua/push')

-- The framework's own backlog may be what fills Redis, and only by running it does that shrink.
local WAITING_IN_A_FULL_REDIS = 100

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

local function take(arguments, most_waiting)
  local request = cjson.decode(arguments[1])
  local packed = Db.read('HGET', 'intake', request.holding)
  local mark = packed and cmsgpack.unpack(packed) or { batch = '', taken = 0 }
  if mark.batch ~= request.known.batch or mark.taken ~= request.known.taken then
    return cjson.encode({ mark = mark, is_stale = true })
  end
  Maintenance.run()
  local count, full_queue = 1, nil
  if request.fault then
    add_dead(Job.route(arguments[2]), arguments[3], request.fault)
  else
    local ids
    ids, full_queue = Push.runs(arguments, 2, function(max_waiting)
      return math.min(most_waiting, request.passes_max_waiting and Call.NEVER or max_waiting)
    end)
    count = #ids / Job.ID_LENGTH
  end
  if count > 0 then
    mark = { batch = request.start.batch, taken = request.start.taken + count }
    Db.write('HSET', 'intake', request.holding, cmsgpack.pack(mark))
    Discards.want(request.handler, request.wants_discards)
    Lacking.note(request.lacking or {})
  end
  return cjson.encode({ mark = mark, full_queue = full_queue })
end

-- queue_intake REQUEST [ROUTE EXTRAS TERMS COUNT MESSAGE...]...
-- The runs are those of queue_push_batch. With a `fault` they are only ROUTE MESSAGE, which becomes a dead job.
Functions.register('intake', 'adds', function(arguments) return take(arguments, Call.NEVER) end)

-- queue_intake_few: the same, for when Redis has refused that for memory.
Functions.register('intake_few', 'updates', function(arguments) return take(arguments, WAITING_IN_A_FULL_REDIS) end)
