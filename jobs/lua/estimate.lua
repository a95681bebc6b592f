-- How many jobs could start now as far as limits go. It only reads, takes every job of a lane to be like its head,
-- and takes the first lanes of a lane set to stand for the rest.

local Call = require('store/lua/call')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limiter = require('budgets/lua/limiter')
local Requirements = require('budgets/lua/requirements')

local Estimate = {}

local SAMPLED_LANES = 12

-- How many jobs like this one fit, beside those that `tally` has already counted in.
local function fitting(needs, first, last, tally)
  local count = Call.NEVER
  for i = first, last do
    local account = needs.accounts[i]
    local counted = tally[account] or { jobs = 0, cost = 0, tokens = 0 }
    local cost, tokens = Limiter.spare(account, needs.rank)
    local slots = Limiter.closed(account, needs.route) and 0
      or Limiter.slots(account, needs.route, needs.rank, needs.tokens)
    count = math.min(count, slots - counted.jobs,
      needs.cost > 0 and (cost - counted.cost) / needs.cost or Call.NEVER,
      needs.tokens > 0 and (tokens - counted.tokens) / needs.tokens or Call.NEVER)
  end
  return math.max(0, math.floor(count))
end

local function count_in(needs, last, count, tally)
  for i = 1, last do
    local counted = tally[needs.accounts[i]] or { jobs = 0, cost = 0, tokens = 0 }
    tally[needs.accounts[i]] = { jobs = counted.jobs + count, cost = counted.cost + count * needs.cost,
      tokens = counted.tokens + count * needs.tokens }
  end
  return count
end

local function within(max, account, tally)
  return math.max(0, (max or Call.NEVER) - account.running - (tally[account] and tally[account].jobs or 0))
end

-- `tally` starts empty, and is passed again for the next lane set, so that a shared limit is counted once.
function Estimate.set(set, definition, tally)
  if set.ready == 0 then return 0 end
  local sampled, total, needs = math.min(set.ready, Call.is_spent() and 1 or SAMPLED_LANES), 0, nil
  local function shared_room()
    return math.min(fitting(needs, 1, needs.shared, tally), within(set.route.step_limit, needs.provider, tally))
  end
  for place = 1, sampled do
    local lane = LaneSets.ready_lane(set, place, place == 1 and 0 or sampled - place)
    Call.spend(3)
    needs = Requirements.of_head(lane, definition)
    local room = shared_room()
    if room == 0 and not Requirements.obstacle(needs, 'job') then return total end
    total = total + count_in(needs, #needs.accounts, math.min(Lanes.count(lane), room,
      fitting(needs, needs.shared + 1, #needs.accounts, tally), within(lane.route.limit, needs.owner, tally)), tally)
  end
  local unsampled = math.floor(total / sampled * (set.ready - sampled))
  -- One long lane in the sample must not make up more jobs than are waiting.
  local waiting = needs.route.provider_group and needs.accounts[2].diverted or needs.accounts[2].waiting
  local left = math.max(0, math.min(needs.accounts[1].waiting, waiting) - total)
  return total + count_in(needs, needs.shared, math.min(unsampled, left, shared_room()), tally)
end

-- Whether the lane set holds a job that only needs time in order to start.
function Estimate.is_pending(set, definition)
  return set.ready + set.parked_for_now > 0
    and not Requirements.is_closed(Requirements.of(set.route, definition, {}), 'set')
end

return Estimate
