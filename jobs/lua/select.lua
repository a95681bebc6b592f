-- Finds the jobs that may start, in order. jobs/lua/examine.lua judges each lane on the way.
--
-- A claimant is { offer, queues, offset, reserves, idle, supervisor, only }:
--   offer      see jobs/lua/offers.lua
--   queues     those that it serves, in order; without it, it serves all in turn. It starts after `offset` of them
--   reserves   a job may reserve in an account that its whole lane set shares
--   idle       a refusal leaves a worker with nothing to do
--   only       of a busy worker: the one handler that it can start
-- When the call runs out of steps, `claimant.again` is set to the offset to ask with next.
--
-- `visit(lane, needs, offer, slots, cost, tokens)` gets the first lane of a lane set whose head may start, and the room
-- that limits leave. It returns true to end the search.

local Bottlenecks = require('jobs/lua/bottlenecks')
local Call = require('store/lua/call')
local Examine = require('jobs/lua/examine')
local Job = require('jobs/lua/job')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Placement = require('jobs/lua/placement')
local Queues = require('jobs/lua/queues')
local Refusals = require('jobs/lua/refusals')
local Sizes = require('jobs/lua/sizes')
local Turns = require('jobs/lua/turns')

local Select = {}
local walks = 0 -- a set has the number of the last walk that is done with it

-- Skipping a lane changes nothing in the store, so every claim would pay for it again.
local MAX_SKIPPED = 16

-- Of `lane` and the lanes after those that have been skipped, the one that goes first, and its set.
local function earliest(skipped, lane, set)
  for other, count in pairs(skipped) do
    local candidate = count <= MAX_SKIPPED and LaneSets.ready_lane(other, count + 1)
    if candidate and (not lane or LaneSets.goes_before(candidate, lane)) then lane, set = candidate, other end
  end
  return lane, set
end

local function ask_again(claimant)
  claimant.again = claimant.offset or 0
  return true
end

local function examine_with_size(set, lane, claimant, definition, offer)
  local is_ruled_out, finding = Sizes.rules_out(lane, claimant, offer)
  if is_ruled_out then return finding end
  return Examine.lane(set, lane, claimant, definition)
end

-- Visits the sets that `list_sets(subject)` gives, and returns whether the search has ended. With `above`, it leaves
-- out lanes of that priority or less. Its steps go on filling the cache or on changes, so a next call gets further.
local function walk(list_sets, subject, claimant, visit, above)
  walks = walks + 1
  Placement.settle()
  local max_steps = Call.allowance()
  local sets, place, skipped, number = list_sets(subject, max_steps), 1, nil, walks
  if not sets then return ask_again(claimant) end
  while true do
    local set
    repeat
      if claimant.shut then place = Bottlenecks.pass_sets(claimant, sets, place, max_steps) end
      if Call.steps > max_steps then return ask_again(claimant) end
      set = sets[place]
      local is_next = not set or set.walk ~= number and set.ready > 0 and claimant.offer(set.handler)
        and not (set.refused_by and Refusals.still_stands(claimant, set))
      if not is_next then place = place + 1 end
    until is_next
    local lane = set and LaneSets.ready_lane(set, 1)
    if skipped then lane, set = earliest(skipped, lane, set) end
    if not lane or above and lane.priority <= above then return false end
    local offer, definition = claimant.offer(set.handler)
    local score = lane.score
    local examine = (lane.need or offer.sized_only) and examine_with_size or Examine.lane
    local finding, needs, slots, cost, tokens = examine(set, lane, claimant, definition, offer)
    if finding == 'again' then
      if Call.is_spent() then return ask_again(claimant) end
      Placement.settle()
      sets, place = list_sets(subject), 1
      -- A lane that has moved forward may now be among those that were skipped.
      if skipped and skipped[set] and lane.member and lane.score < score then skipped[set] = 0 end
    elseif finding == 'skip' then
      skipped, set.walk, lane.skipped = skipped or {}, number, true
      skipped[set] = (skipped[set] or 0) + 1
      Lanes.change(lane)
    else
      local before = Call.steps
      if finding == 'start' and visit(lane, needs, offer, slots, cost, tokens) then return true end
      max_steps = max_steps + Call.steps - before
      if finding == 'start' then Refusals.pass_over(claimant, needs) end
      set.walk = number
      if skipped then skipped[set] = nil end
      if claimant.shut and not skipped and Bottlenecks.hold_queue(claimant, set.queue) then return false end
    end
  end
end

-- Searches the sets of that set's queue and handler.
function Select.in_handler(set, claimant, visit) return walk(LaneSets.of_same_handler, set, claimant, visit) end

-- Searches the queue's lanes of a higher priority than that.
function Select.above(queue, priority, claimant, visit)
  return walk(LaneSets.sorted, queue, claimant, visit, priority)
end

local function in_queue(queue, claimant, visit)
  if queue.ready == 0 then return false end
  if walk(LaneSets.sorted, queue, claimant, visit) then return true end
  if claimant.shut then Bottlenecks.note_queue(claimant, queue) end
  Call.spend(1)
  return false
end

-- The next queue to look into after so many, and its place.
local function next_queue(claimant, passed)
  local names = claimant.queues
  if names then return names[passed + 1] and Queues.get(names[passed + 1]), passed + 1 end
  local place, queue = passed + 1, Queues.active(passed + 1)
  while queue and claimant.shut and not Call.is_spent() do
    local front = Queues.active_front()
    local later = front[place] and Bottlenecks.pass_queues(claimant, front, place)
      or place - 1 + Bottlenecks.pass_queues(claimant, { queue }, 1)
    if later == place then break end
    Call.spend(front[place] and (later - place) / 200 or 0.5)
    place, queue = later, Queues.active(later)
  end
  return queue, place
end

-- Searches each of the claimant's queues that may have work. Returns whether the search was ended.
function Select.anywhere(claimant, visit)
  if claimant.queues and not claimant.serves then
    claimant.serves = {}
    for _, queue in ipairs(claimant.queues) do claimant.serves[queue] = true end
  end
  Placement.settle()
  Queues.settle()
  -- The queues that the search empties leave `active`, and those behind them move up.
  local place, emptied = claimant.offset or 0, 0
  while true do
    local queue
    queue, place = next_queue(claimant, place)
    if not queue then return false end
    if in_queue(queue, claimant, visit) then
      if claimant.again then claimant.again = place - 1 - emptied end
      return true
    end
    if queue.ready == 0 and not claimant.queues then emptied = emptied + 1 end
    if Call.is_spent() and place < (claimant.queues and #claimant.queues or Call.meta.active) then
      claimant.again = place - emptied
      return false
    end
  end
end

-- The time of the oldest job that has this lane's turn and priority but waits in another lane. A batch stops there, so
-- that a group's jobs start oldest first.
function Select.oldest_sibling(own, lane)
  local oldest
  for _, set in ipairs(Turns.is_shared(lane) and LaneSets.of_same_handler(own) or {}) do
    local other = LaneSets.ready_lane(set, set == own and 2 or 1)
    if other and other.score == lane.score and other.ranked == lane.ranked then
      oldest = math.min(oldest or Call.NEVER, Job.time_of(other.head))
    end
  end
  return oldest
end

return Select
