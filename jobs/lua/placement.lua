-- Decides for each lane that has changed whether it is ready in its lane set, parked, or gone.

local Accounts = require('budgets/lua/accounts')
local Ages = require('jobs/lua/ages')
local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Crowding = require('jobs/lua/crowding')
local Deferrals = require('budgets/lua/deferrals')
local Hook = require('store/lua/hook')
local IdlePool = require('jobs/lua/idle_pool')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Parking = require('jobs/lua/parking')
local Phases = require('store/lua/phases')
local Queues = require('jobs/lua/queues')
local Requirements = require('budgets/lua/requirements')
local Reservations = require('budgets/lua/reservations')
local Turns = require('jobs/lua/turns')

local Placement = {
  -- Gets an account that has reservations, when it may admit more than before.
  reservations_loosened = Hook.new(),
}
local newly_ready -- the lanes that have turned ready in this call, and were not as it began
local newly_opened

Cache.opened.add(function() newly_ready, newly_opened = {}, {} end)

Lanes.opened.add(function(lane)
  local set = LaneSets.of(lane.route)
  LaneSets.count_lanes(set, 1)
  Turns.start(lane, set.queue)
  newly_opened[lane] = true
end)

-- The obstacle that the lane may be parked on: one that holds this lane alone, in the same account under every live
-- definition of its handler.
function Placement.obstacle(lane)
  local route, first = lane.route, nil
  if not route.group and not route.limit and not route.lanes_have_providers then return nil end
  local definitions = Limits.definitions(route.handler)
  for i = 1, #definitions do
    local needs = Requirements.of_head(lane, definitions[i])
    local obstacle = not Requirements.room(needs, needs.shared + 1) and Requirements.obstacle(needs, 'lane')
    if not obstacle or first and first.account ~= obstacle.account then return nil end
    -- A lane with an oversized head stays ready, so that a claim meets the head and sets it aside.
    if obstacle.kind ~= 'closed' and Requirements.obstacle(needs, 'job') then return nil end
    Requirements.watch_rate(needs, obstacle)
    if not first or first.kind == 'closed' then first = obstacle end
  end
  return first
end

function Placement.park(lane, obstacle)
  local set, for_now = LaneSets.of(lane.route), obstacle.kind ~= 'closed'
  if lane.parked_on ~= obstacle.account.id then Deferrals.count_for(obstacle.account, obstacle.setting) end
  LaneSets.remove(set, lane)
  -- As behind a provider that its set shares, a lane keeps its place in its own group, or each would refill by turns.
  local route = lane.route
  if not (for_now and route.lanes_have_providers and obstacle.account.name ~= route.group) then
    Reservations.drop(lane, for_now and obstacle.account)
  end
  Parking.set(set, lane, obstacle.account, for_now)
  Ages.note(set, lane)
  Call.spend(1)
end

local function close(set, lane)
  LaneSets.remove(set, lane)
  if lane.parked_on then Parking.set(set, lane, nil) end
  Ages.forget(lane)
  Turns.finish(lane)
  LaneSets.count_lanes(set, -1)
  Lanes.close(lane)
end

-- A lane stays ready until its turn comes, and it may reserve, if jobs that fit would otherwise keep it out for good:
-- it is short, other lanes keep its group above the lane's own limit, or they outrun it.
local function has_yet_to_reserve(lane, obstacle)
  local is_crowded_out = obstacle.kind == 'full' and obstacle.account.taken_from ~= lane.tag
    and (obstacle.max or Crowding.is_outrun(lane, obstacle.account))
  return (obstacle.kind == 'short' or is_crowded_out) and not Reservations.covers(lane, obstacle)
end

local function place(lane)
  local set, is_new = LaneSets.of(lane.route), newly_opened[lane]
  if is_new then newly_opened[lane] = nil end
  if not lane.head then return lane.name and close(set, lane) end
  local queue = set.queue or LaneSets.queue_of(set)
  if lane.owner then Turns.refresh(lane, queue) end
  local obstacle = Placement.obstacle(lane)
  if obstacle and not has_yet_to_reserve(lane, obstacle) then return Placement.park(lane, obstacle) end
  if lane.parked_on then Parking.set(set, lane, nil) end
  if not lane.member then newly_ready[lane] = true end
  Ages.note(set, lane, is_new and lane.round == queue.round + 1 and not Turns.is_shared(lane))
  LaneSets.put(set, lane)
end

local function pass_on(loosened)
  for account in pairs(loosened) do
    if account.parked > 0 then Parking.loosen(account) end
    if account.reservations then Placement.reservations_loosened.run(account) end
    if account.kind == 'q' then Queues.touch(Queues.get(account.name)) end
  end
end

-- Brings the lane sets up to date with all that this call has done so far.
function Placement.settle()
  repeat
    local loosened = Accounts.take_loosened()
    if loosened then pass_on(loosened) end
  until not Lanes.place_touched(place)
end

Phases.place.add(function()
  repeat Placement.settle() until not Parking.carry_on()
end)

-- Only now, as a claim in this call may have emptied such a lane again.
Phases.rank.add(function()
  if not next(newly_ready) then return end
  for lane in pairs(newly_ready) do
    if lane.member then IdlePool.wake_for(lane.route) end
  end
  newly_ready = {}
end)

return Placement
