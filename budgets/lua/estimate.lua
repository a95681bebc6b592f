-- How many jobs could start now as far as limits go. It only reads, takes every job of a lane to be like its head,
-- and takes the first lanes of a set to stand for the rest.

local Estimate = {}

local SAMPLED_LANES = 12

-- How many jobs like this one fit, beside those that `tally` has already counted in.
local function fitting(terms, first, last, tally)
  local count = NEVER
  for i = first, last do
    local account = terms.accounts[i]
    local counted = tally[account] or { jobs = 0, cost = 0, tokens = 0 }
    local cost, tokens = Gate.spare(account, terms.rank)
    count = math.min(count, Gate.closed(account, terms.route) and 0 or Gate.slots(account, terms.route) - counted.jobs,
      terms.cost > 0 and (cost - counted.cost) / terms.cost or NEVER,
      terms.tokens > 0 and (tokens - counted.tokens) / terms.tokens or NEVER)
  end
  return math.max(0, math.floor(count))
end

local function count_in(terms, last, count, tally)
  for i = 1, last do
    local counted = tally[terms.accounts[i]] or { jobs = 0, cost = 0, tokens = 0 }
    tally[terms.accounts[i]] = { jobs = counted.jobs + count, cost = counted.cost + count * terms.cost,
      tokens = counted.tokens + count * terms.tokens }
  end
  return count
end

local function within(most, account, tally)
  return math.max(0, (most or NEVER) - account.running - (tally[account] and tally[account].jobs or 0))
end

-- `tally` starts empty, and is passed again for the next set so that a shared limit is counted once.
function Estimate.set(set, definition, tally)
  if set.ready == 0 then return 0 end
  local sample, total, terms = Sets.ready_lanes(set, 0, Call.spent() and 0 or SAMPLED_LANES - 1), 0, nil
  local function shared_room()
    return math.min(fitting(terms, 1, terms.shared, tally), within(set.route.step_limit, terms.provider, tally))
  end
  for i = 1, #sample, 2 do
    local lane = Lanes.get(Job.tag_of(sample[i]))
    Call.spend(4)
    terms = Terms.of(lane.route, definition, lane, lane)
    local room = shared_room()
    if room == 0 and not Terms.oversized(terms) then return total end
    total = total + count_in(terms, #terms.accounts, math.min(lane.count, room,
      fitting(terms, terms.shared + 1, #terms.accounts, tally), within(lane.route.limit, terms.owner, tally)), tally)
  end
  local sampled = #sample / 2
  local unsampled = math.floor(total / sampled * (set.ready - sampled))
  -- One long lane in the sample must not make up more jobs than are waiting.
  local holder = terms.accounts[set.route.step_group and 3 or 2]
  local left = math.max(0, math.min(terms.accounts[1].waiting, holder.waiting) - total)
  return total + count_in(terms, terms.shared, math.min(unsampled, left, shared_room()), tally)
end

-- Whether the queue holds a job for these handlers that only needs time in order to start.
function Estimate.pending(queue, offers)
  for _, set in pairs(Sets.in_queue(queue)) do
    local definition = set and offers[set.route.handler]
    if definition and set.ready + set.held > 0 and not Terms.set_closed(Terms.of(set.route, definition, {})) then
      return true
    end
  end
  return false
end
