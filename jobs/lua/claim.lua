-- A claim: chooses the jobs that a worker gets, all of one handler and one queue. jobs/claim.hpp declares the request
-- and the answer, and says what each key means. A request is also a claimant; see jobs/lua/select.lua.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Deferrals = require('budgets/lua/deferrals')
local Estimate = require('jobs/lua/estimate')
local Handover = require('jobs/lua/handover')
local IdlePool = require('jobs/lua/idle_pool')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Offers = require('jobs/lua/offers')
local Reconsider = require('jobs/lua/reconsider')
local Running = require('jobs/lua/running')
local Select = require('jobs/lua/select')
local Take = require('jobs/lua/take')

local Claim = {}

-- For this long after an account has left a worker idle, nobody takes more from it than can start at once.
local CONTENDED_MS = 1000

local function may_take_ahead(needs)
  for _, account in ipairs(needs.accounts) do
    if Limits.of(account).rates[1] or Call.now - (account.contended_at or 0) < CONTENDED_MS then return false end
  end
  return true
end

-- Whether the lane outranks the job that the worker's host keeps room for.
local function is_urgent(request, lane) return request.reserved and lane.priority > request.reserved.priority end

-- How many of the lane's jobs the worker can take.
local function capacity_for(request, lane, needs)
  local offer = needs.definition
  if lane.solo == 'host' and not request.host_idle then return 0 end
  if is_urgent(request, lane) then return offer.urgent end
  return may_take_ahead(needs) and offer.take or offer.slots
end

local function host_lacks_room(request, lane, offer)
  if lane.solo == 'host' then return not request.host_idle end
  return (is_urgent(request, lane) and offer.urgent or offer.take) == 0
end

local function ask_for_room(answer, lane)
  Handover.keep_offer(lane)
  answer.wanted = { handler = lane.route.handler, priority = lane.priority, alone = lane.solo == 'host' }
end

-- Whether a busy worker should take nothing from the lane, so that it gets free for the job of `rival`.
local function must_yield(request, lane, rival)
  if not rival or not request.yields then return false end
  if rival.route.queue ~= lane.route.queue then return request.strict end
  return rival.priority > lane.priority
end

-- The first lane whose head this worker can start, and the head's needs.
local function find_first(request, answer)
  local found, found_needs, rival
  Select.anywhere(request, function(lane, needs)
    local offer = needs.definition
    if host_lacks_room(request, lane, offer) then
      if request.reserved and not is_urgent(request, lane) then return false end
      -- Nothing later may start until the host keeps room for this job.
      ask_for_room(answer, lane)
      Deferrals.count('memory')
      return true
    end
    if request.only and (lane.route.handler ~= request.only or lane.solo) then
      rival, answer.rival, answer.more = rival or lane, true, true
      return request.yields == 'always'
    end
    if must_yield(request, lane, rival) then return true end
    if not offer.booting then
      found, found_needs = lane, needs
    elseif offer.booting == 0 or Estimate.set(LaneSets.of(lane.route), offer, {}) > offer.booting then
      answer.boot = lane.route.handler
    end
    return found or answer.boot
  end)
  return found, found_needs
end

-- Takes from further lanes of the same handler and queue, as long as no other handler has a more urgent job there.
local function fill(claim, request, first)
  local handler, took = first.route.handler, true
  while took and Take.has_room(claim) and claim.taken < request.offers[handler].take do
    local rival_priority = -Call.NEVER
    took = false
    Select.in_queue(first.route.queue, request, function(lane, needs)
      if lane.route.handler ~= handler then
        rival_priority = math.max(rival_priority, lane.priority)
        return false
      end
      local max = capacity_for(request, lane, needs) - claim.taken
      took = max > 0 and lane.priority >= rival_priority and not lane.solo
      if took then Take.from_lane(claim, lane, needs, max) end
      return true
    end)
  end
end

-- Has the host go on keeping room only if a job of that handler could still start.
local function confirm_room(request, answer)
  local handler = request.reserved.handler
  local claimant = { offers = { [handler] = request.offers[handler] }, queues = request.queues }
  Select.anywhere(claimant, function(lane)
    ask_for_room(answer, lane)
    return true
  end)
  if claimant.again then answer.wanted = request.reserved end
end

local function is_work_left()
  Lanes.settle()
  return Call.meta.waiting > 0 and LaneSets.active_queues(0, 0)[1] ~= nil
end

-- `claim` is as in jobs/lua/take.lua. Returns the answer, and whether it took a job that must have its host to itself.
function Claim.run(claim)
  local request, answer = claim.request, {}
  if not Offers.expand(request) then return answer end
  if Reconsider.is_recounting() then return { again = request.offset or 0 } end
  claim.batches, claim.taken, claim.bytes = {}, 0, 0
  local is_idle = not request.only and Running.held(claim.supervisor, claim.worker).count == 0
  request.supervisor, request.reserves, request.idle = claim.supervisor, true, is_idle
  local lane, needs = find_first(request, answer)
  answer.again = request.again
  request.reserves, request.idle = false, false
  local max = lane and capacity_for(request, lane, needs) or 0
  local solo = max > 0 and lane.solo
  if max > 0 then
    Take.from_lane(claim, lane, needs, max)
    if not solo and claim.taken < max then fill(claim, request, lane) end
    if claim.again then answer.again = request.offset or 0 end
    answer.batches, answer.time = claim.batches, { math.floor(Clock.microseconds / 1e6), Clock.microseconds % 1e6 }
  end
  if lane and request.peek and not answer.more then
    request.offset, request.again = nil, nil
    answer.more = Select.anywhere(request, function() return true end) or request.again ~= nil
  end
  if request.reserved and not answer.wanted then confirm_room(request, answer) end
  IdlePool.note_claim(claim.supervisor, is_idle and not request.partial and not next(answer), is_work_left)
  return answer, solo == 'host' and claim.taken > 0
end

return Claim
