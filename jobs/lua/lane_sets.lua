-- A lane set is the lanes of one queue, handler, provider and class, so a claim tests their common limits once.
-- The index `sets` has their names. A set's ready lanes are the order `ready:SET`. A lane's score there is its priority
-- and then its reservation or its round. Its member is its number and then its head's id, so that lanes which share a
-- turn go oldest first.
-- The order of a queue's sets is only in the cache: it is worked out from their rows.

local Cache = require('store/lua/cache')
local CachedRows = require('store/lua/cached_rows')
local Call = require('store/lua/call')
local Hook = require('store/lua/hook')
local Index = require('store/lua/index')
local Job = require('jobs/lua/job')
local Lanes = require('jobs/lua/lanes')
local Order = require('store/lua/order')
local Phases = require('store/lua/phases')
local Queues = require('jobs/lua/queues')

local LaneSets = {
  -- Gets the lane that is first in its set as a call ends.
  leads = Hook.new(),
}
local reordered -- the sets whose `top` may be out of date
local led_anew -- the sets whose `top` has changed in this call

local NUMBER_LENGTH, PRIORITY_STEP, UNRESERVED = 11, 2 ^ 45, 2 ^ 44
local LANES_A_READ, SETS_A_READ = 7, 128

local function head_of(member) return string.sub(member, NUMBER_LENGTH + 1) end

local function lane_goes_before(a, b)
  if a.score ~= b.score then return a.score < b.score end
  if a.ranked ~= b.ranked then return a.ranked < b.ranked end
  return Job.time_of(head_of(a.member)) < Job.time_of(head_of(b.member))
end

LaneSets.goes_before = lane_goes_before

local function load_lanes(members)
  for i = 1, #members do members[i] = string.sub(members[i], NUMBER_LENGTH + Job.STAMP_LENGTH + 1) end
  return Lanes.get_all(members)
end

local SETS = CachedRows.define({
  letter = 's',
  fields = {
    'lanes', 'ready',
    'parked_for_now', -- lanes that are parked on an obstacle that waiting will clear
    'score', 'ranked', 'member', -- those of its first ready lane, so that sets sort as lanes do
  },
  blank = function(name)
    local route = Job.route_of_set(name)
    return { id = name, route = route, handler = route.handler, lanes = 0, ready = 0, parked_for_now = 0 }
  end,
  is_blank = function(set) return set.lanes == 0 end,
  tally = function(set)
    if set.lanes > 0 and not set.stored then Index.add('sets', set.id) end
    if set.lanes == 0 and set.stored then Index.remove('sets', set.id) end
  end,
})

Cache.opened.add(function() reordered, led_anew = {}, {} end)

function LaneSets.of(route) return SETS.rows[route.set] or SETS.get(route.set) end

function LaneSets.queue_of(set)
  set.queue = set.queue or Queues.get(set.route.queue)
  return set.queue
end

local function order_of(set)
  set.order = set.order or Order.new('ready:' .. set.id, set.ready, load_lanes, lane_goes_before)
  return set.order
end

-- The ready lane at that place, from 1.
function LaneSets.ready_lane(set, place, ahead)
  return Order.at(set.order or order_of(set), place, ahead or LANES_A_READ)
end

function LaneSets.read_ahead(set, count) Order.read_ahead(order_of(set), count) end

local function register(queue, set)
  if queue.all[set] then return end
  local sets = queue.by_handler[set.handler] or {}
  queue.by_handler[set.handler], sets[#sets + 1], queue.all[set], set.queue = sets, set, true, queue
end

-- Gives the queue `all` its sets as keys, the same `by_handler`, and at last the `sorted` list of those with a ready
-- lane. Returns false if it has stopped as the call has spent `max_steps`; the cache has what it has read so far.
local function load(queue, max_steps)
  if not queue.all then queue.all, queue.by_handler, queue.read_to = {}, {}, '' end
  repeat
    if Call.steps > max_steps then return false end
    local names = queue.sets > 0 and Index.after('sets', queue.read_to, SETS_A_READ, queue.id .. '\t') or {}
    for _, set in ipairs(SETS.get_all(names)) do register(queue, set) end
    queue.read_to = names[SETS_A_READ]
  until not queue.read_to
  for _, set in ipairs(SETS.changed) do
    if set.route.queue == queue.id then register(queue, set) end
  end
  queue.sorted = {}
  for set in pairs(queue.all) do
    if set.member then queue.sorted[#queue.sorted + 1] = set end
  end
  table.sort(queue.sorted, lane_goes_before)
  return true
end

local function refresh_top(set)
  local queue, top = LaneSets.queue_of(set), LaneSets.ready_lane(set, 1, 0)
  if set.member == (top and top.member) and set.score == (top and top.score) then return end
  local sorted = queue.sorted
  for i = 1, sorted and set.member and #sorted or 0 do
    if sorted[i] == set then
      table.remove(sorted, i)
      break
    end
  end
  if queue.behind and top and (not set.member or top.score < tonumber(string.match(queue.behind, '%d+'))) then
    queue.behind = nil
    Queues.change(queue)
  end
  set.score, set.ranked, set.member = top and top.score, top and top.ranked, top and top.member
  if sorted and top then Order.insert_sorted(sorted, set, lane_goes_before) end
  SETS.change(set)
  led_anew[set] = true
end

local function refresh_tops()
  for set in pairs(reordered) do
    reordered[set] = nil
    refresh_top(set)
  end
end

-- The queue's sets that have a ready lane, in the order of their first ones. The list holds until the next call of
-- this function. With `max_steps` it is nil while the sets are too many to read within those.
function LaneSets.sorted(queue, max_steps)
  refresh_tops()
  return (queue.sorted or load(queue, max_steps or Call.NEVER)) and queue.sorted or nil
end

-- The same for the sets of one set's queue and handler. A lone one's rank may be out of date.
function LaneSets.of_same_handler(set)
  local sets = set.queue.by_handler[set.handler]
  if not sets[2] and set.ready > 0 then return sets end
  refresh_tops()
  local ready = {}
  for i = 1, #sets do
    if sets[i].member then Order.insert_sorted(ready, sets[i], lane_goes_before) end
  end
  return ready
end

-- The queue's sets, as keys. Some may have no lane.
function LaneSets.all(queue)
  LaneSets.sorted(queue)
  return queue.all
end

function LaneSets.count_lanes(set, count)
  local queue = LaneSets.queue_of(set)
  if set.lanes == 0 or set.lanes + count == 0 then
    queue.sets = queue.sets + count
    Queues.change(queue)
  end
  if queue.all then register(queue, set) end
  set.lanes = set.lanes + count
  SETS.change(set)
end

function LaneSets.count_parked_for_now(set, count)
  set.parked_for_now = set.parked_for_now + count
  SETS.change(set)
end

local function count_ready(set, count)
  if set.ready == 0 or set.ready + count == 0 then
    local queue = LaneSets.queue_of(set)
    queue.ready = queue.ready + count
    Queues.change(queue)
    Queues.touch(queue)
  end
  set.ready = set.ready + count
  SETS.change(set)
end

function LaneSets.remove(set, lane)
  if not lane.member then return end
  if lane.member == set.member then reordered[set] = true end
  Order.remove(order_of(set), lane)
  lane.score = nil
  count_ready(set, -1)
end

function LaneSets.score(lane, round)
  return (100 - lane.priority) * PRIORITY_STEP + (lane.reservation_number or UNRESERVED + (round or lane.round))
end

-- The lowest score of a lane of that priority that has not reserved.
function LaneSets.first_unreserved_score(priority) return (100 - priority) * PRIORITY_STEP + UNRESERVED end

function LaneSets.priority_of(score) return 100 - math.floor(score / PRIORITY_STEP) end

-- For a set that has a ready lane.
function LaneSets.top_priority(set)
  return reordered[set] and LaneSets.ready_lane(set, 1, 0).priority or LaneSets.priority_of(set.score)
end

-- When the head of the set's first lane was pushed, in microseconds.
function LaneSets.top_time(set) return Job.time_of(head_of(set.member)) end

-- Makes the lane ready, or moves it to its present rank.
function LaneSets.put(set, lane)
  local score, member, was_ready = LaneSets.score(lane), Lanes.member(lane), lane.member
  if member == was_ready and score == lane.score then return end
  local order = set.order or order_of(set)
  Order.remove(order, lane)
  lane.score, lane.ranked, lane.member = score, lane.number, member
  Order.add(order, lane)
  if not reordered[set] and (not set.member or was_ready == set.member or lane_goes_before(lane, set)) then
    reordered[set] = true
  end
  Lanes.change_usual(lane)
  if not was_ready then count_ready(set, 1) end
end

Phases.rank.add(function()
  refresh_tops()
  for set in pairs(led_anew) do
    led_anew[set] = nil
    if set.member then LaneSets.leads.run(LaneSets.ready_lane(set, 1)) end
  end
end)

return LaneSets
