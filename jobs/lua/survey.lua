-- What a supervisor asks about jobs, in order to size its pool and steer it. Requests and answers are JSON.

local Call = require('store/lua/call')
local Estimate = require('jobs/lua/estimate')
local Examine = require('jobs/lua/examine')
local Functions = require('store/lua/functions')
local Hooks = require('jobs/lua/hooks')
local Index = require('store/lua/index')
local LaneSets = require('jobs/lua/lane_sets')
local Maintenance = require('store/lua/maintenance')
local Membership = require('fleet/lua/membership')
local Offers = require('jobs/lua/offers')
local Placement = require('jobs/lua/placement')
local Queues = require('jobs/lua/queues')
local Running = require('jobs/lua/running')
local Select = require('jobs/lua/select')
local Sizes = require('jobs/lua/sizes')

local QUEUES_A_CALL = 64

-- The supervisor's jobs that must be ended, and the fleet's counts.
Membership.heartbeat.add(function(answer, supervisor)
  local meta, cancelled = Call.meta, Running.cancelled_on(supervisor)
  answer.cancelled = cancelled[1] and cancelled
  answer.waiting, answer.delayed, answer.running = meta.waiting, meta.delayed, meta.running
end)

-- queue_survey CLAIMANT
-- What a claimant (see jobs/lua/select.lua) could start, without taking it. Returns { claimable, again }, where
-- `claimable` has a count for each handler.
Functions.register('survey', 'updates', function(arguments)
  local claimant, claimable, tally = cjson.decode(arguments[1]), {}, {}
  claimant.reserves = true
  Maintenance.run()
  Offers.open(claimant)
  Select.anywhere(claimant, function(lane, needs)
    local handler = lane.route.handler
    local count = Estimate.set(LaneSets.of(lane.route), needs.definition, tally)
    claimable[handler] = math.max(1, (claimable[handler] or 0) + count)
    -- By then it has found more than a pool could start before its next survey.
    return Call.is_spent()
  end)
  return cjson.encode({ claimable = claimable, again = claimant.again })
end)

local function has_pending_set(queue, claimant)
  for set in pairs(LaneSets.all(queue)) do
    local offer, definition = claimant.offer(set.handler)
    if definition then
      Examine.clear_barred(set, definition)
      local is_out_of_reach = Sizes.is_out_of_reach(set, LaneSets.ready_lane(set, 1), claimant, offer)
      if not is_out_of_reach and Estimate.is_pending(set, definition) then return true end
    end
  end
  return false
end

-- Also returns the queue to go on after, if there may be more.
local function has_pending_lane(claimant)
  local queues = claimant.queues or Index.after('queues', claimant.pending_after or '', QUEUES_A_CALL)
  for i, name in ipairs(queues) do
    if has_pending_set(Queues.get(name), claimant) then return true end
    if not claimant.queues and (i == QUEUES_A_CALL or Call.is_spent()) then return false, name end
  end
  return false
end

-- queue_pending CLAIMANT
-- For --once: whether waiting would let the claimant start anything. Returns { pending, pending_after }; with the
-- second, ask again with it in the request.
Functions.register('pending', 'updates', function(arguments)
  local claimant = cjson.decode(arguments[1])
  Maintenance.run()
  -- A reload is under way, and the new config may offer more.
  if not Offers.open(claimant) then return cjson.encode({ pending = true }) end
  Placement.settle()
  local pending, after = has_pending_lane(claimant)
  pending = pending or Maintenance.is_due() or Hooks.pending.first(claimant) or false
  return cjson.encode({ pending = pending, pending_after = after })
end)

return {}
