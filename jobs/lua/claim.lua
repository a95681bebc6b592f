-- A claim: chooses the jobs that a worker gets, all of one handler and one queue. jobs/claim.hpp declares the request
-- and the answer, and says what each key means. A request is also a claimant; see jobs/lua/select.lua.

local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Deferrals = require('budgets/lua/deferrals')
local Estimate = require('jobs/lua/estimate')
local Handover = require('jobs/lua/handover')
local IdlePool = require('jobs/lua/idle_pool')
local LaneSets = require('jobs/lua/lane_sets')
local Offers = require('jobs/lua/offers')
local Placement = require('jobs/lua/placement')
local Queues = require('jobs/lua/queues')
local Reconsider = require('jobs/lua/reconsider')
local Refusals = require('jobs/lua/refusals')
local Select = require('jobs/lua/select')
local Sizes = require('jobs/lua/sizes')
local Take = require('jobs/lua/take')

local Claim = {}

-- For this long after an account has left a worker idle, nobody takes more from it than can start at once.
local CONTENDED_MS = 1000

local function may_take_ahead(needs, first)
  local accounts = needs.accounts
  for i = first, #accounts do
    local account = accounts[i]
    if account.limits.has_rates or account.contended_at and Call.now - account.contended_at < CONTENDED_MS then
      return false
    end
  end
  return true
end

-- Whether the lane outranks the job that the worker's host keeps room for.
local function is_urgent(request, lane) return request.reserved and lane.priority > request.reserved.priority end

local function usual_capacity(request, lane, needs, offer)
  if lane.solo == 'host' and not request.host_idle then return 0 end
  if is_urgent(request, lane) then return offer.urgent end
  return offer.take > offer.slots and may_take_ahead(needs, 1) and offer.take or offer.slots
end

local function host_lacks_room(claim, lane, offer)
  local request = claim.request
  local urgent = is_urgent(request, lane)
  if lane.need and not Sizes.fits(claim, lane, urgent) then return true end
  if lane.solo == 'host' then return not request.host_idle end
  local usual = urgent and offer.urgent or offer.take
  return (lane.need and Sizes.capacity(lane, offer, usual) or usual) == 0
end

-- How many of the lane's jobs the worker can take.
local function capacity_for(claim, lane, needs, offer)
  local usual = usual_capacity(claim.request, lane, needs, offer)
  if not lane.need then return usual end
  return host_lacks_room(claim, lane, offer) and 0 or Sizes.capacity(lane, offer, usual)
end

local function ask_for_room(answer, lane)
  Handover.keep_offer(lane)
  local wanted = { handler = lane.route.handler, priority = lane.priority, alone = lane.solo == 'host' }
  answer.wanted = Sizes.describe(wanted, lane)
end

-- Whether a busy worker should take nothing from the lane, so that it gets free for the job of `rival`.
local function must_yield(request, lane, rival)
  if not rival or not request.yields then return false end
  if rival.route.queue ~= lane.route.queue then return request.strict end
  return rival.priority > lane.priority
end

-- Takes from the first lane whose head this worker can start. Returns that lane, and whether its head runs alone.
local function take_first(claim, answer)
  local request, found, solo, rival = claim.request, nil, nil, nil
  Select.anywhere(request, function(lane, needs, offer, ...)
    if lane.need and not request.room then
      answer.measure = true
      return true
    end
    if host_lacks_room(claim, lane, offer) then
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
    local booting = Offers.booting(offer, needs.definition)
    if not booting then
      local set, max = LaneSets.of(lane.route), capacity_for(claim, lane, needs, offer)
      found, solo, claim.max = lane, lane.solo, max > 0 and max
      if max > 0 then
        LaneSets.read_ahead(set, max + 1)
        Take.from_lane(claim, set, lane, needs, max, ...)
      end
    elseif booting == 0 or Estimate.set(LaneSets.of(lane.route), needs.definition, {}) > booting then
      answer.boot = lane.route.handler
    end
    return found or answer.boot
  end)
  return found, solo
end

local function stop() return true end

-- Takes from further lanes of the same handler and queue, as long as no other handler has a more urgent job there.
local function fill(claim, first)
  local request, set, took, outranked = claim.request, LaneSets.of(first.route), true, false
  local offer, queue = request.offer(set.handler), set.queue
  local function note_rival(lane)
    outranked = lane.route.handler ~= set.handler
    return outranked
  end
  local function take_more(lane, needs, _, ...)
    if queue.ready > 1 and claim.checked ~= lane
      and LaneSets.priority_of(LaneSets.sorted(queue)[1].score) > lane.priority then
      -- Looking for a rival may change what limits leave, so the lane is then examined again.
      claim.checked, took = lane, true
      Select.above(queue, lane.priority, request, note_rival)
      return true
    end
    local own, max = LaneSets.of(lane.route), capacity_for(claim, lane, needs, offer)
    took = not lane.solo and max > claim.taken
    if took and own.ready > 1 and not lane.need and not LaneSets.of_same_handler(set)[2] then
      local function max_for(each)
        return (max <= offer.slots or is_urgent(request, lane) or may_take_ahead(each, each.shared + 1)) and max
          or offer.slots
      end
      Take.from_lanes(claim, own, lane, needs, max_for, ...)
    elseif took then
      Take.from_lane(claim, own, lane, needs, max - claim.taken, ...)
    end
    return true
  end
  while took and not outranked and claim.taken < offer.take and Take.has_room(claim) do
    took = false
    Select.in_handler(set, request, take_more)
  end
end

-- Has the host go on keeping room only if a job of that handler and size could still start.
local function confirm_room(request, answer)
  local handler = request.reserved.handler
  local claimant = { queues = request.queues, room = request.room, supervisor = request.supervisor }
  function claimant.offer(each)
    if each == handler then return request.offer(each) end
  end
  Select.anywhere(claimant, function(lane)
    if not Sizes.is_reserved(request.reserved, lane) then return false end
    ask_for_room(answer, lane)
    return true
  end)
  if claimant.again then answer.wanted = request.reserved end
end

local function is_work_left()
  Placement.settle()
  Queues.settle()
  return Call.meta.active > 0
end

-- `claim` is as in jobs/lua/take.lua. Returns the answer, and whether it took a job that must have its host to itself.
function Claim.run(claim)
  local request, answer = claim.request, {}
  if not Offers.open(request) then return answer end
  if Reconsider.is_recounting() then return { again = request.offset or 0 } end
  local is_idle = not request.only and claim.worker.count == 0
  request.supervisor, request.reserves, request.idle = claim.supervisor, true, is_idle
  local lane, solo = take_first(claim, answer)
  answer.again = request.again
  request.reserves, request.idle = false, false
  Refusals.forget(request)
  if claim.max then
    if not solo and claim.taken < claim.max then fill(claim, lane) end
    if claim.again then answer.again = request.offset or 0 end
    answer.batches, answer.time = claim.batches, { math.floor(Clock.microseconds / 1e6), Clock.microseconds % 1e6 }
  end
  if lane and request.peek and not answer.more then
    request.offset, request.again = nil, nil
    Refusals.forget(request)
    answer.more = Select.anywhere(request, stop) or request.again ~= nil
  end
  if request.reserved and not answer.wanted then confirm_room(request, answer) end
  IdlePool.note_claim(claim.supervisor, is_idle and not request.partial and not next(answer), is_work_left)
  return answer, solo == 'host' and claim.taken > 0
end

return Claim
