-- Takes jobs from the head of a lane for a claim, and charges their accounts.
--
-- A claim is { request, supervisor, worker, number, parts }, with a worker of jobs/lua/workers.lua. It gathers
--   parts     each job's entry, followed by its payload if that is a blob, and by what features add
--   batches   for each lane taken from: { count, tag, queue, handler, group, limited }
--   taken     how many jobs; `bytes` is the size of their large parts
--   limited   a feature says that the batch being taken must end if its host is cut off, as if it held a limit
--   again     a job was taken out of the way, so another claim may find more

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Handover = require('jobs/lua/handover')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Pace = require('budgets/lua/pace')
local Queues = require('jobs/lua/queues')
local Requirements = require('budgets/lua/requirements')
local Running = require('jobs/lua/running')
local Select = require('jobs/lua/select')
local Sizes = require('jobs/lua/sizes')
local Turns = require('jobs/lua/turns')
local Window = require('budgets/lua/window')
local Workers = require('jobs/lua/workers')

local Take = {}

local STAMP_LENGTH, BRACE = Job.STAMP_LENGTH, Job.BRACE
local BYTES_A_CLAIM = 2 * 2 ^ 20
local WEIGHTED_TURNS_A_CLAIM = 24
local WEIGHTED_ROUNDS = 8 -- for so many, a set remembers in the cache that one of its lanes has a weight

local function bytes_left(claim) return math.min(BYTES_A_CLAIM, Sizes.payload_room(claim)) - claim.bytes end

function Take.has_room(claim) return (claim.bytes == 0 or bytes_left(claim) > 0) and not Call.is_spent() end

-- Adds a job that has extras to the claim. Else returns false, and what a feature wants done with the job instead.
local function add_with_extras(claim, lane, entry, extras, cost, is_first)
  if not is_first and (extras.solo or (extras.blob or claim.bytes > 0) and (extras.blob or 0) > bytes_left(claim)
      or (extras.memory or extras.reached) and not Sizes.has_room_for(claim, Job.size_of(extras))
      or Call.is_spent()) then
    return false
  end
  local id, parts = Job.stamp_of(entry) .. lane.tag, claim.parts
  local instead = Hooks.may_start.first(extras, cost, claim, id)
  if instead then return false, instead end
  parts[#parts + 1] = entry
  if extras.blob then parts[#parts + 1], claim.bytes = Db.read('HGET', 'blobs', id), claim.bytes + extras.blob end
  Call.spend(Job.extra_steps(extras))
  Hooks.started.run(extras, cost, claim, id)
  return true
end

local entries = {} -- of the jobs that are being taken

-- Adds the first of `members` that fit to the claim, and to `entries`. Limits admit the first.
-- Returns how many, their cost and their tokens, and what a feature wants done with the next job.
local function add_members(claim, lane, definition, members, max, spare_cost, spare_tokens, until_time)
  local parts, byte, sub, start, cost, tokens = claim.parts, string.byte, string.sub, #lane.route.prefix + 1, 0, 0
  if #members < max then max = #members end
  for i = 1, max do
    local entry, job_cost, job_tokens, extras = sub(members[i], start), definition.cost, definition.tokens, nil
    if byte(entry, STAMP_LENGTH + 1) == BRACE then
      extras = Job.extras_of(entry)
      job_cost, job_tokens = extras.cost or job_cost, extras.tokens or job_tokens
    end
    if i > 1 and (cost + job_cost > spare_cost or tokens + job_tokens > spare_tokens
        or until_time and Job.time_of(entry) > until_time) then
      return i - 1, cost, tokens
    end
    if extras then
      local added, instead = add_with_extras(claim, lane, entry, extras, job_cost, i == 1)
      if not added then return i - 1, cost, tokens, instead end
    else
      parts[#parts + 1] = entry
    end
    entries[i], cost, tokens = entry, cost + job_cost, tokens + job_tokens
  end
  return max, cost, tokens
end

-- Charges those accounts of the lane's needs. Returns whether one has a concurrency limit or a cost budget.
local function charge(claim, lane, needs, first, last, count, cost, tokens)
  local route, accounts = lane.route, needs.accounts
  local has_own_limit = route.limit or route.step_limit
  local limited = has_own_limit
  for i = first, last do
    local account = accounts[i]
    local limits = account.limits
    Accounts.charge(account, count, cost)
    if limits.has_rates or account.windows then
      Window.record(account, limits.rates, count, tokens)
      Pace.note_starts(account, count, tokens)
      Accounts.change(account)
    end
    if limits.any or has_own_limit or account.taken_from then Handover.note_take(account, lane, claim.request) end
    limited = limited or limits.limit or limits.budget
  end
  return limited and true
end

-- Weights are counted in turns, so beside a lane that has one, all turns are of one size. It is small, as the last of a
-- claim may be cut short. Returns nothing where that does not apply.
local function weighted_share(claim, set, max)
  if math.abs(set.queue.round - set.weighted_in) > WEIGHTED_ROUNDS then set.weighted_in = nil end
  if not set.weighted_in or set.ready == 1 then return nil end
  return math.max(1, math.min(max, math.floor((claim.max or 1) / math.max(set.ready, WEIGHTED_TURNS_A_CLAIM))))
end

-- Takes the lane's share of up to `max` jobs, and charges the accounts that hold this lane alone. Returns how many,
-- their cost and their tokens.
local function take_share(claim, set, lane, needs, max, spare_cost, spare_tokens)
  local weight = needs.owner.limits.weight_above_one
  if weight then set.weighted_in = set.queue.round end
  -- Lanes share what there is, so that a large batch is no way round taking turns.
  max = (max <= set.ready or lane.solo or lane.reservation_number) and 1
    or set.weighted_in and weighted_share(claim, set, max) or math.ceil(max / set.ready)
  local members = Lanes.oldest(lane, max + 1)
  local count, cost, tokens, instead = add_members(claim, lane, needs.definition, members, max, spare_cost,
    spare_tokens, max > 1 and Select.oldest_sibling(set, lane))
  Call.steps = Call.steps + 0.5
  if count == 0 then
    claim.again = true
    Call.spend(5)
    instead(Lanes.job(lane, members[1]))
    return 0, 0, 0
  end
  local route, owner, batches = lane.route, needs.owner, claim.batches
  Running.start(claim, needs, entries, count)
  batches[#batches + 1] = { count = count, tag = lane.tag, queue = route.queue, handler = route.handler,
    group = owner.kind == 'g' and owner.name or nil,
    limited = charge(claim, lane, needs, needs.shared + 1, #needs.accounts, count, cost, tokens) or claim.limited }
  if claim.limited then claim.limited = false end
  if route.provider_group then Accounts.count_waiting(route, -count) end
  Turns.served(lane, set.queue, weight)
  Lanes.shift(lane, members, count)
  return count, cost, tokens
end

-- Does for all lanes that have been taken from, from that batch on, what their set has in common.
local function finish(claim, set, lane, needs, first_batch, count, cost, tokens)
  if count == 0 then return end
  local batches = claim.batches
  for i = charge(claim, lane, needs, 1, needs.shared, count, cost, tokens) and first_batch or #batches + 1, #batches do
    batches[i].limited = true
  end
  claim.taken, Call.meta.running = claim.taken + count, Call.meta.running + count
  Workers.hold(claim.worker, count)
  -- Jobs that name a provider have been counted by lane, as the lanes of a set can differ in that.
  if not lane.route.provider_group then Accounts.count_waiting(lane.route, -count) end
  Queues.served(set.queue)
end

-- Takes up to `max` jobs, within the room that Requirements.room has just found.
function Take.from_lane(claim, set, lane, needs, max, slots, spare_cost, spare_tokens)
  finish(claim, set, lane, needs, #claim.batches + 1,
    take_share(claim, set, lane, needs, slots < max and slots or max, spare_cost, spare_tokens))
end

-- Whether the lane can be taken from beside others before their common accounts have been charged.
local function is_ordinary(lane)
  return not (lane.solo or lane.need or lane.reservation_number or lane.route.limit
    or lane.owner and Turns.is_stale(lane))
end

local function any_reservations(needs)
  for i = 1, needs.shared do
    if needs.accounts[i].reservations then return true end
  end
end

-- The same for the set's first lane and those that follow it, each for one turn, while they are ordinary and their own
-- accounts have room. That spares most of the work for each. `max_for(needs)` is what the worker takes of such jobs.
function Take.from_lanes(claim, set, first, first_needs, max_for, ...)
  if not is_ordinary(first) or any_reservations(first_needs) or first ~= LaneSets.ready_lane(set, 1) then
    return Take.from_lane(claim, set, first, first_needs, max_for(first_needs) - claim.taken, ...)
  end
  local shared, definition, first_batch = first_needs.shared, first_needs.definition, #claim.batches + 1
  local slots, spare_cost, spare_tokens = Requirements.room(first_needs, 1, shared)
  local last_round, count, cost, tokens, last = math.max(first.round, set.queue.round) + 1, 0, 0, 0, first
  for place = 1, set.ready do
    local lane = LaneSets.ready_lane(set, place)
    -- A lane of a later round goes after those that have just been served.
    if lane.priority ~= first.priority or lane.round > last_round or not is_ordinary(lane) then break end
    local needs = Requirements.of_head(lane, definition)
    local max, own_cost, own_tokens = Requirements.room(needs, shared + 1)
    max = max and math.min(max, slots - count, max_for(needs) - claim.taken - count)
    if not max or max <= 0 or cost + needs.cost > spare_cost or tokens + needs.tokens > spare_tokens then break end
    local more, more_cost, more_tokens = take_share(claim, set, lane, needs, max, math.min(own_cost, spare_cost - cost),
      math.min(own_tokens, spare_tokens - tokens))
    count, cost, tokens, last = count + more, cost + more_cost, tokens + more_tokens, lane
    if more == 0 or not Take.has_room(claim) then break end
    if set.weighted_in then last_round = math.min(last_round, Turns.next_round(lane)) end
  end
  finish(claim, set, last, first_needs, first_batch, count, cost, tokens)
end

return Take
