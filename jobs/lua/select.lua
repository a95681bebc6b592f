-- Finds the jobs that may start, in order. On the way it parks, sets aside and reserves for those that may not.
--
-- A claimant is { offers, queues, offset, reserves, idle, supervisor, only }:
--   offers     by handler that it can run, its definition of the handler; see jobs/lua/offers.lua
--   queues     those that it serves, in order; without it, it serves all in turn. It starts at place `offset`
--   reserves   a job may reserve in an account that its whole lane set shares
--   idle       a refusal leaves a worker with nothing to do
--   only       of a busy worker: the one handler that it can start
-- When the call runs out of steps, `claimant.again` is set to the offset to ask with next.

local Call = require('store/lua/call')
local Deferrals = require('budgets/lua/deferrals')
local Handover = require('jobs/lua/handover')
local Job = require('jobs/lua/job')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Records = require('jobs/lua/records')
local Requirements = require('budgets/lua/requirements')
local Reservations = require('budgets/lua/reservations')
local Turns = require('jobs/lua/turns')

local Select = {}

local QUEUES_A_CALL = 64
local SET_ASIDE_AT_ONCE = 32
-- Skipping a lane changes nothing in the store, so every claim would pay for it again.
local MAX_SKIPPED = 16

-- Moves the lane's first jobs to the records while they are oversized. Returns whether it moved any.
local function set_aside_oversized(lane)
  local entries, count = Lanes.oldest(lane, SET_ASIDE_AT_ONCE + 1), 0
  for i = 1, math.min(#entries, SET_ASIDE_AT_ONCE) do
    local job = Job.parse(lane.route, entries[i])
    if not Requirements.is_oversized_for_all(lane.route, job.extras) then break end
    Records.put(job, 'waiting')
    Deferrals.count('cost_exceeds_budget')
    count = i
  end
  Call.spend(2 * count)
  if count > 0 then Lanes.shift(lane, count, entries[count + 1]) end
  return count > 0
end

local function note_refusal(needs, obstacle, claimant)
  Requirements.wait_for(needs, obstacle)
  if claimant.idle and obstacle.kind ~= 'closed' then obstacle.account.contended_at = Call.now end
  if obstacle.account.reservations then Handover.watch(obstacle.account) end
end

local function can_start(claimant, handler) return (claimant.only or handler) == handler end

-- A job's turn has not come while an earlier one that the claimant could run needs the same account.
local function may_reserve(lane, obstacle, claimant)
  local account = obstacle.account
  if obstacle.kind == 'closed' or claimant.needed[account] or Reservations.covers(lane, obstacle) then return false end
  -- A boot may take minutes, or hang, and room must not stand idle for it.
  if (claimant.offers[lane.route.handler].booting or 0) > 0 then return false end
  if obstacle.kind == 'full'
    and not (can_start(claimant, lane.route.handler) and Handover.needs_slot(lane, obstacle, claimant)) then
    return false
  end
  return not Reservations.any_ahead_of(lane, account, claimant) and Limits.is_served(lane.route)
end

local function reserve_if_due(lane, needs, obstacle, claimant)
  if not may_reserve(lane, obstacle, claimant) then return end
  Reservations.make(lane, needs, obstacle)
  Lanes.make_ready(lane)
end

-- No job of the lane's set may start.
local function refuse_set(lane, needs, obstacle, claimant)
  note_refusal(needs, obstacle, claimant)
  if obstacle.kind == 'full' and not obstacle.max and can_start(claimant, lane.route.handler) then
    claimant.needed[obstacle.account] = true
  end
end

-- Looks at the lane whose turn it is in a lane set. Returns
--   'start', and the head's needs   if the head may start
--   'again'                         if the lane set has changed
--   'skip'                          if only another supervisor's definition of the handler lets the head through
--   nothing                         if no job of the lane set may start
local function examine(lane, claimant)
  local needs = Requirements.of(lane.route, claimant.offers[lane.route.handler], lane, lane)
  -- A lane that is to reserve a slot goes through the rest too, since only one that could use the slot may have it.
  local common_obstacle = Requirements.obstacle(needs, 'set')
  if common_obstacle and not (claimant.reserves and may_reserve(lane, common_obstacle, claimant)) then
    return refuse_set(lane, needs, common_obstacle, claimant)
  end

  Turns.join(lane, needs.owner)
  if lane.score ~= Lanes.score(lane) then
    Call.spend(3)
    Lanes.make_ready(lane)
    return 'again'
  end
  local oversized = Requirements.obstacle(needs, 'job')
  if oversized and set_aside_oversized(lane) then return 'again' end

  local obstacle = Requirements.obstacle(needs, 'lane')
  if obstacle then
    local for_all = Lanes.obstacle(lane)
    if not for_all then
      note_refusal(needs, obstacle, claimant)
      return 'skip'
    end
    if claimant.idle then obstacle.account.contended_at = Call.now end
    reserve_if_due(lane, needs, obstacle, claimant)
    Lanes.park(lane, for_all)
    Call.spend(5)
    return 'again'
  end
  if oversized then return 'skip' end

  obstacle = common_obstacle or Requirements.obstacle(needs, 'set_budget')
  if not obstacle then return 'start', needs end
  if claimant.reserves then reserve_if_due(lane, needs, obstacle, claimant) end
  return refuse_set(lane, needs, obstacle, claimant)
end

local function goes_later(a, b)
  if a.score ~= b.score then return a.score > b.score end
  local a_served, b_served = Turns.last_served(a.lane), Turns.last_served(b.lane)
  if a_served ~= b_served then return a_served > b_served end
  return Job.time_of(a.head) > Job.time_of(b.head)
end

-- The lane set's first ready lane after so many that were skipped.
local function candidate_in(set, skipped)
  if skipped >= set.ready or skipped > MAX_SKIPPED then return nil end
  local head, score = LaneSets.top(set)
  if skipped > 0 then head, score = unpack(LaneSets.ready_lanes(set, skipped, skipped)) end
  return { set = set, skipped = skipped, head = head, score = tonumber(score), lane = Lanes.get(Job.tag_of(head)) }
end

-- Keeps `candidates` sorted, with the one that goes first at the end.
local function insert(candidates, candidate)
  if not candidate then return end
  local low, high = 1, #candidates + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if goes_later(candidates[middle], candidate) then low = middle + 1 else high = middle end
  end
  table.insert(candidates, low, candidate)
end

-- Calls `visit(lane, needs)` for the first job that may start in each lane set of the queue, until it returns true.
function Select.in_queue(queue, claimant, visit)
  Lanes.settle()
  claimant.needed = claimant.needed or {}
  local candidates = {}
  for _, set in pairs(LaneSets.in_queue(queue)) do
    if set and claimant.offers[set.route.handler] then insert(candidates, candidate_in(set, 0)) end
  end
  while candidates[1] do
    local candidate = table.remove(candidates)
    local lane, finding, needs = candidate.lane, 'again', nil
    if lane.ready_as == candidate.head then finding, needs = examine(lane, claimant) end
    if finding == 'start' then
      if visit(lane, needs) then return true end
      for _, account in ipairs(needs.accounts) do claimant.needed[account] = true end
    elseif finding == 'skip' then
      lane.skipped = true
      insert(candidates, candidate_in(candidate.set, candidate.skipped + 1))
    elseif finding == 'again' then
      if Call.is_spent() then
        claimant.again = claimant.offset or 0
        return true
      end
      Lanes.settle()
      -- A lane that has moved forward may now be among those that were skipped.
      local has_advanced = lane.ready_as and lane.score < candidate.score
      insert(candidates, candidate_in(candidate.set, has_advanced and 0 or candidate.skipped))
    end
  end
  return false
end

-- Parks the lane set's first lane, or sets its head aside, if waiting would not let the head start.
local function clear_first(set, definition)
  local lane = Lanes.get(Job.tag_of((LaneSets.top(set))))
  local needs = Requirements.of(lane.route, definition, lane, lane)
  if Requirements.obstacle(needs, 'job') and set_aside_oversized(lane) then return true end
  local obstacle = Lanes.obstacle(lane)
  if not obstacle or obstacle.kind ~= 'closed' then return false end
  Lanes.park(lane, obstacle)
  Call.spend(5)
  return true
end

-- A claim does not look into a lane set that is full, so all its ready lanes may be ones that can never start. This
-- clears such lanes away, up to the first that can.
function Select.clear_barred(queue, offers)
  for _, set in pairs(LaneSets.in_queue(queue)) do
    local definition = set and offers[set.route.handler]
    while definition and set.ready > 0 and not Call.is_spent() and clear_first(set, definition) do Lanes.settle() end
  end
end

-- As Select.in_queue, over each of the claimant's queues that may have work.
function Select.anywhere(claimant, visit)
  local queues, offset = claimant.queues, claimant.offset or 0
  if queues then
    claimant.serves = {}
    for _, queue in ipairs(queues) do claimant.serves[queue] = true end
    queues = { unpack(queues, offset + 1, math.min(#queues, offset + QUEUES_A_CALL)) }
  else
    Lanes.settle()
    queues = LaneSets.active_queues(offset, offset + QUEUES_A_CALL - 1)
  end
  for _, queue in ipairs(queues) do
    if Select.in_queue(queue, claimant, visit) then return true end
  end
  if #queues == QUEUES_A_CALL then claimant.again = offset + QUEUES_A_CALL end
  return false
end

-- The time of the oldest job that has this lane's group, handler and turn but waits in another lane. A batch stops
-- there, so that a group's jobs start oldest first.
function Select.oldest_sibling(lane)
  local own, oldest = LaneSets.of(lane.route), nil
  for _, set in pairs(LaneSets.in_queue(lane.route.queue)) do
    if set and set.route.handler == lane.route.handler and set.ready > (set == own and 1 or 0) then
      local head, score = LaneSets.top(set)
      if set == own then head, score = unpack(LaneSets.ready_lanes(set, 1, 1)) end
      if tonumber(score) == lane.score then oldest = math.min(oldest or Call.NEVER, Job.time_of(head)) end
    end
  end
  return oldest
end

return Select
