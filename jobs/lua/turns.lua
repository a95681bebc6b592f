-- Whose turn it is in a queue. Time there is counted in rounds, and the queue's `round` is the latest that has been
-- served. A turn is a round and a number, which orders the turns of one round. Whoever is new, or has been served, gets
-- a turn in the next round.
--
-- Turns belong to a lane's owner: its own group, else its handler's group, else its handler. An owner has one turn a
-- round, so it gains nothing by having many lanes. Each handler and provider that it has jobs of holds a place, and its
-- places take the coming rounds one after another. The lanes of one place share its turn. When one of them is served
-- the others are left with the old turn, which the claim that meets them mends. So a lane that waits for another
-- provider must not share it, or it would lose its turn over and over.
--
-- An owner with a weight has that many turns a round: until it has had them, it goes to the back of the same round.
-- `turns` counts those that it has been given there, and is nil for one.
--
-- Most tenants have one lane, which then keeps the turn by itself. Only other lanes have an `owner`, and rows here.

local Accounts = require('budgets/lua/accounts')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Waiting = require('jobs/lua/waiting')

local Turns = {}

local OWNERS = CachedRows.define({
  letter = 'o',
  fields = { 'places', 'round', 'turns' }, -- `round` is the last round that one of its places was given
  blank = function(id) return { id = id, places = 0, round = 0 } end,
  is_blank = function(owner) return owner.places == 0 end,
})

local PLACES = CachedRows.define({
  letter = 'p',
  fields = { 'lanes', 'round', 'number' },
  blank = function(id) return { id = id, lanes = 0 } end,
  is_blank = function(place) return place.lanes == 0 end,
})

local function place_of(lane)
  if not lane.place then
    local route = lane.route
    local id, provider = lane.owner .. '\t' .. route.queue, route.provider_group
    lane.place = PLACES.get(id .. '\t' .. route.handler .. (provider and '\t' .. provider or ''))
    lane.place.owner = lane.place.owner or OWNERS.get(id)
  end
  return lane.place
end

-- The round of the next turn for an owner, or a lane that is its own, and its `turns` then.
local function next_turn(owner, queue, weight)
  local round, turns = math.max(owner.round, queue.round), owner.round >= queue.round and owner.turns or 1
  if turns < (weight or 1) then return round, turns + 1 end
  return round + 1, nil
end

local function go_to_back(place, queue, weight)
  local owner = place.owner
  owner.round, owner.turns = next_turn(owner, queue, weight)
  owner.round = math.min(owner.round, queue.round + owner.places)
  place.round, place.number = owner.round, Call.next_number()
  OWNERS.change(owner)
  PLACES.change(place)
end

-- A lane that has a turn brings it along.
local function join(lane, owner_id, queue)
  lane.owner = owner_id
  Lanes.change(lane)
  local place = place_of(lane)
  local owner = place.owner
  place.lanes = place.lanes + 1
  PLACES.change(place)
  if place.lanes > 1 then return end
  owner.places = owner.places + 1
  if not lane.round then
    return go_to_back(place, queue, owner.round > queue.round and Limits.of(Accounts.get(owner_id)).weight)
  end
  owner.turns, lane.turns = lane.turns, nil
  place.round, place.number, owner.round = lane.round, lane.number, math.max(owner.round, lane.round)
  OWNERS.change(owner)
end

local function leave(lane)
  local place = place_of(lane)
  local owner = place.owner
  place.lanes, lane.owner, lane.place = place.lanes - 1, nil, nil
  PLACES.change(place)
  if place.lanes > 0 then return end
  owner.places = owner.places - 1
  if owner.places == 0 then owner.round, owner.turns = 0, nil end
  OWNERS.change(owner)
end

-- A group's account remembers in `only_lane` its one lane, or false if it has none. That is nil if it is not known,
-- and true if the group may have several.
local function other_lane_of(account)
  if account.only_lane ~= nil then return account.only_lane end
  local member = Waiting.first_in_group(account.name)
  return member and (Lanes.get((select(2, Waiting.place_of(member)))) or true) or false
end

local function start_in_group(lane, queue)
  local account = Accounts.get(lane.route.group_account)
  local other = other_lane_of(account)
  if not other or other == lane then
    account.only_lane, lane.round, lane.number = lane, queue.round + 1, Call.next_number()
    return
  end
  if other ~= true and other.round and not other.owner then join(other, account.id) end
  account.only_lane = true
  join(lane, account.id, queue)
end

-- Gives a new lane its first turn.
function Turns.start(lane, queue)
  if lane.route.group then start_in_group(lane, queue) end
  Turns.refresh(lane, queue)
end

-- Brings the lane's turn up to date with its place. A reload may have given it another owner.
function Turns.refresh(lane, queue)
  local route = lane.route
  if not route.group then
    local owner_id = Accounts.provider(route, Limits.groups_of(route.handler)[1]).id
    if lane.owner and lane.owner ~= owner_id then leave(lane) end
    if not lane.owner then join(lane, owner_id, queue) end
  end
  if lane.owner then
    local place = place_of(lane)
    lane.round, lane.number = place.round, place.number
  end
end

function Turns.is_stale(lane) return lane.owner and place_of(lane).number ~= lane.number end

-- Whether other lanes share this one's turn.
function Turns.is_shared(lane) return lane.owner and place_of(lane).lanes > 1 end

-- For a lane that is closing.
function Turns.finish(lane)
  local account = lane.route.group and Accounts.get(lane.route.group_account)
  if not lane.owner then
    account.only_lane = false
    return
  end
  local owner = place_of(lane).owner
  leave(lane)
  if account and owner.places == 0 then account.only_lane = nil end
end

-- Sends the lane to the back. The lane must be touched. `weight` is its owner's, if that has one.
function Turns.served(lane, queue, weight)
  if lane.round > queue.round then queue.round = lane.round end
  if lane.owner then return go_to_back(place_of(lane), queue, weight) end
  if weight or lane.turns then
    lane.round, lane.turns = next_turn(lane, queue, weight)
    Lanes.change(lane)
  else
    lane.round = queue.round + 1
  end
  lane.number = Call.next_number()
end

-- The round of the next turn of a lane that has just been served.
function Turns.next_round(lane) return lane.owner and place_of(lane).round or lane.round end

return Turns
