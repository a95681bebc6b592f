-- Gives a job that has a size of its own, or a large payload, only to a host where it fits. jobs/offers.hpp declares a
-- claimant's `room`, and Job.need_of what a lane's `need` is. A worker sends its room only once an answer has asked it
-- to `measure`, so a claim that meets no such job pays nothing.
-- A job whose declared size is too large for every live pool waits aside. A member's `most` is the largest that its
-- pool could ever start, and `meta.least_aside` is at most the smallest size that waits aside.

local Build = require('store/lua/build')
local Call = require('store/lua/call')
local Deferrals = require('budgets/lua/deferrals')
local Hooks = require('jobs/lua/hooks')
local Job = require('jobs/lua/job')
local Jobs = require('jobs/lua/jobs')
local Lanes = require('jobs/lua/lanes')
local Members = require('fleet/lua/members')
local Membership = require('fleet/lua/membership')
local Sweep = require('store/lua/sweep')

local Sizes = {}

local SET_ASIDE_AT_ONCE = 32
local NO_ROOM = { payloads = 0 }
local NO_NEED = {}

-- Which pools

-- A pool that cannot run a handler's usual jobs may still run those that declare their own size.
local function can_run(member, route)
  for _, handler in ipairs(member.without) do
    if handler == route.handler then return false end
  end
  return true
end

-- The largest size that a pool other than `but` could start on that route. One that has not said counts as `unknown`.
local function most_in_fleet(route, but, unknown)
  local most = 0
  for id, member in pairs(Members.all()) do
    if member and id ~= but and Members.serves(member, route) and (route.size_class or can_run(member, route)) then
      most = math.max(most, member.most or unknown)
    end
  end
  return most
end

local function note_aside(size) Call.meta.least_aside = math.min(Call.meta.least_aside or size, size) end

-- For a job that is aside, for whatever cause: whether its size keeps it there.
function Sizes.keeps_aside(job)
  local size = job.extras.memory
  if not size or size <= most_in_fleet(job.route, nil, 0) then return false end
  note_aside(size)
  return true
end

local function set_aside_above(lane, most)
  for _, member in ipairs(Lanes.oldest(lane, SET_ASIDE_AT_ONCE)) do
    local job = Lanes.job(lane, member)
    if (job.extras.memory or 0) <= most then return end
    Jobs.set_aside(job)
    note_aside(job.extras.memory)
    Deferrals.count('memory')
    Call.spend(4)
  end
end

local function most_of(claimant) return claimant.room and claimant.room.most or Call.NEVER end

-- For a lane that has a `need`, or an offer that is `sized_only`. Returns true if the claimant's pool must not have the
-- lane's head, and then what Examine.lane would.
function Sizes.rules_out(lane, claimant, offer)
  if offer.sized_only and not lane.route.size_class then return true end
  local need, most = lane.need, most_of(claimant)
  if (need.memory or 0) <= most then return false end
  local others = most_in_fleet(lane.route, claimant.supervisor, Call.NEVER)
  Call.spend(2)
  if need.memory <= others then return true, 'skip' end
  most = math.max(most, others)
  if (need.declared or 0) > most then
    set_aside_above(lane, most)
    return true, 'again'
  end
  -- A size that was only seen may be an overestimate, so the job is tried alone by a pool that has its declared size.
  return (need.declared or 0) > most_of(claimant), 'skip'
end

-- For --once: whether waiting could not give the claimant the first job of that set, which may be nil.
function Sizes.is_out_of_reach(set, lane, claimant, offer)
  if offer.sized_only and not set.route.size_class then return true end
  return lane and lane.need and (lane.need.declared or 0) > most_of(claimant)
end

Membership.heartbeat.add(function(_, supervisor, report)
  local member = Members.get(supervisor)
  local most = tonumber(string.match(report, '"largest_job_bytes":(%d+)')) or Call.NEVER
  local least, has_risen = Call.meta.least_aside, most > (member.most or -1)
  local frees_jobs = has_risen and least and most >= least
  -- Starting a sweep again and again would keep it from its end.
  if frees_jobs and member.most and Sweep.is_under_way('index:waiting') then return end
  member.most = most
  if not frees_jobs then return end
  Call.meta.least_aside = nil
  Sweep.start('index:waiting')
end)

-- When

-- Whether the lane's head is like the job that the host keeps room for.
function Sizes.is_reserved(reserved, lane)
  local need = lane.need or NO_NEED
  return reserved.handler == lane.route.handler and reserved.memory == need.memory and reserved.payload == need.payload
    and (reserved.seen or nil) == need.seen
end

-- Adds the size of the lane's head to a description of the job that a host must make room for.
function Sizes.describe(wanted, lane)
  local need = lane.need
  if need then wanted.memory, wanted.seen, wanted.payload = need.memory, need.seen, need.payload end
  return wanted
end

-- How many bytes of payloads the claim may bring.
function Sizes.payload_room(claim)
  return math.max((claim.request.room or NO_ROOM).payloads or Call.NEVER, Build.small_payload_bytes)
end

-- Whether a job of that size fits beside those that the claim has taken.
function Sizes.has_room_for(claim, size, is_urgent)
  local room = claim.request.room
  return room and (claim.sizes or 0) + size <= (is_urgent and room.urgent or room.free or Call.NEVER)
end

-- Whether the head of a lane that has a `need` fits. Of the job that it keeps room for, the host knows that exactly.
function Sizes.fits(claim, lane, is_urgent)
  local need, reserved = lane.need, claim.request.reserved
  if claim.taken == 0 and reserved and Sizes.is_reserved(reserved, lane) then return reserved.fits end
  return (not need.memory or Sizes.has_room_for(claim, need.memory, is_urgent))
    and (not need.payload or claim.bytes + need.payload <= Sizes.payload_room(claim))
end

-- How many jobs to take from a lane whose head fits, given the `usual` for jobs that go by their handler's figures.
function Sizes.capacity(lane, offer, usual)
  if not lane.need.memory then return usual end
  -- The jobs behind one whose size was only seen have none.
  return math.min(offer.sized or usual, lane.route.size_class and Call.NEVER or 1)
end

Hooks.started.add(function(extras, _, claim)
  if extras.memory or extras.reached then claim.sizes = (claim.sizes or 0) + Job.size_of(extras) end
end)

return Sizes
