-- Judges the lane whose turn it is in a lane set. If its head may not start, this parks the lane, sets the head aside
-- or reserves for it. jobs/lua/select.lua says what a claimant is.

local Accounts = require('budgets/lua/accounts')
local Bottlenecks = require('jobs/lua/bottlenecks')
local Call = require('store/lua/call')
local Crowding = require('jobs/lua/crowding')
local Deferrals = require('budgets/lua/deferrals')
local Handover = require('jobs/lua/handover')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Offers = require('jobs/lua/offers')
local Placement = require('jobs/lua/placement')
local Records = require('jobs/lua/records')
local Refusals = require('jobs/lua/refusals')
local Requirements = require('budgets/lua/requirements')
local Reservations = require('budgets/lua/reservations')
local Turns = require('jobs/lua/turns')

local Examine = {}

local SET_ASIDE_AT_ONCE = 32

-- Moves the lane's first jobs to the records while they are oversized. Returns whether it moved any.
local function set_aside_oversized(lane)
  local members, count = Lanes.oldest(lane, SET_ASIDE_AT_ONCE + 1), 0
  for i = 1, math.min(#members, SET_ASIDE_AT_ONCE) do
    local job = Lanes.job(lane, members[i])
    if not Requirements.is_oversized_for_all(lane.route, job.extras) then break end
    Records.put(job, 'waiting')
    Deferrals.count('cost_exceeds_budget')
    count = i
  end
  Call.spend(2 * count)
  if count == 0 then return false end
  Accounts.count_aside(lane.route, count)
  Lanes.shift(lane, members, count)
  return true
end

local function note_contention(account)
  account.contended_at = Call.now
  Accounts.change(account)
end

local function note_refusal(needs, obstacle, claimant)
  Requirements.wait_for(needs, obstacle)
  if claimant.idle and obstacle.kind ~= 'closed' then note_contention(obstacle.account) end
  if obstacle.account.reservations then Handover.watch(obstacle.account) end
end

local function can_start(claimant, handler) return (claimant.only or handler) == handler end

-- A job's turn has not come while an earlier one that the claimant could run needs the same account.
local function may_reserve(lane, obstacle, claimant)
  local account, handler = obstacle.account, lane.route.handler
  if obstacle.kind == 'closed' or claimant.needed and claimant.needed[account] then return false end
  if Reservations.covers(lane, obstacle) then return false end
  -- A boot may take minutes, or hang, and room must not stand idle for it.
  if (Offers.booting(claimant.offer(handler)) or 0) > 0 then return false end
  if obstacle.kind == 'full'
    and not (can_start(claimant, handler) and Handover.needs_slot(lane, obstacle, claimant)) then
    return false
  end
  -- The jobs that outrun a lane may reserve one after another, so that one is always ahead.
  return (not Reservations.any_ahead_of(lane, account, claimant) or Crowding.is_outrun(lane, account, true))
    and Limits.is_served(lane.route)
end

local function reserve_if_due(set, lane, needs, obstacle, claimant)
  if not may_reserve(lane, obstacle, claimant) then return end
  Reservations.make(lane, needs, obstacle)
  Lanes.change(lane)
  LaneSets.put(set, lane)
end

-- No job of the lane's set may start.
local function refuse_set(set, lane, needs, obstacle, claimant)
  local account = obstacle.account
  note_refusal(needs, obstacle, claimant)
  Refusals.note(claimant, set, lane, {
    account = account, is_shut = Bottlenecks.is_shut(set, lane, account),
    is_needed = obstacle.kind == 'full' and not obstacle.max and can_start(claimant, set.handler),
  })
end

local function look_at_obstacles(set, lane, needs, claimant)
  -- A lane that is to reserve a slot goes through the rest too, since only one that could use the slot may have it.
  local common_obstacle = Requirements.obstacle(needs, 'set')
  if common_obstacle and not (claimant.reserves and may_reserve(lane, common_obstacle, claimant)) then
    return refuse_set(set, lane, needs, common_obstacle, claimant)
  end
  local oversized = Requirements.obstacle(needs, 'job')
  if oversized and set_aside_oversized(lane) then return 'again' end

  local obstacle = Requirements.obstacle(needs, 'lane')
  if obstacle then
    local for_all = Placement.obstacle(lane)
    if not for_all then
      note_refusal(needs, obstacle, claimant)
      return 'skip'
    end
    if claimant.idle then note_contention(obstacle.account) end
    reserve_if_due(set, lane, needs, obstacle, claimant)
    Placement.park(lane, for_all)
    return 'again'
  end
  if oversized then return 'skip' end

  obstacle = common_obstacle or Requirements.obstacle(needs, 'set_budget')
  if claimant.reserves then reserve_if_due(set, lane, needs, obstacle, claimant) end
  return refuse_set(set, lane, needs, obstacle, claimant)
end

-- Returns
--   'start'   if the head may start, and then its needs and what Requirements.room gives
--   'again'   if the lane set has changed
--   'skip'    if only another supervisor's definition of the handler lets the head through
--   nothing   if no job of the lane set may start
function Examine.lane(set, lane, claimant, definition)
  if lane.owner and Turns.is_stale(lane) then
    Lanes.touch(lane)
    return 'again'
  end
  local needs = Requirements.of_head(lane, definition)
  local slots, cost, tokens = Requirements.room(needs)
  if slots then return 'start', needs, slots, cost, tokens end
  return look_at_obstacles(set, lane, needs, claimant)
end

-- Parks the lane set's first lane, or sets its head aside, if waiting would not let the head start.
local function clear_first(set, definition)
  local lane = LaneSets.ready_lane(set, 1)
  local needs = Requirements.of_head(lane, definition)
  if Requirements.obstacle(needs, 'job') and set_aside_oversized(lane) then return true end
  local obstacle = Placement.obstacle(lane)
  if not obstacle or obstacle.kind ~= 'closed' then return false end
  Placement.park(lane, obstacle)
  return true
end

-- A claim does not look into a lane set that is full, so all its ready lanes may be ones that can never start. This
-- clears such lanes away, up to the first that can.
function Examine.clear_barred(set, definition)
  while set.ready > 0 and not Call.is_spent() and clear_first(set, definition) do Placement.settle() end
end

return Examine
