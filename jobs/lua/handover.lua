-- Passes freed room to whoever has waited for it. A worker reports a job and claims the next in one call, so the last
-- taker from an account would always get the room back. That is fair to the jobs that the taker chooses among. Any
-- other job reserves a slot, and loses it again if its pool does not come for it.

local Call = require('store/lua/call')
local Crowding = require('jobs/lua/crowding')
local Lanes = require('jobs/lua/lanes')
local Limits = require('budgets/lua/limits')
local Members = require('fleet/lua/members')
local Placement = require('jobs/lua/placement')
local Policy = require('fleet/lua/policy')
local Requirements = require('budgets/lua/requirements')
local Reservations = require('budgets/lua/reservations')
local Timers = require('store/lua/timers')

local Handover = {}

-- How long room waits for the job that reserved it: time for a wake-up, or for a new worker to start.
local OFFER_MS = 250
-- Each reservation in an account costs every claim that meets it.
local MAX_RESERVED_ONWARD = 8

-- For an account that has a limit, and that the claimant has just been charged to.
function Handover.note_take(account, lane, claimant)
  account.taken_by, account.taken_from = claimant.supervisor, lane.tag
  local only = (claimant.only or claimant.partial) and lane.route.handler or nil
  if only ~= account.taken_only then account.taken_only = only end
end

local function serves_same_queues(member, claimant)
  if not claimant.queues or #claimant.queues ~= #member.queues then return false end
  for _, queue in ipairs(member.queues) do
    if not claimant.serves[queue] then return false end
  end
  return true
end

-- Whether the account's last taker weighs this lane against its others just as the claimant would.
local function is_seen_by_taker(account, lane, claimant)
  local handler = lane.route.handler
  if not account.taken_by or (account.taken_only or handler) ~= handler then return false end
  if account.taken_by == claimant.supervisor then return true end
  local member = Members.get(account.taken_by)
  if not member or member.queues and not serves_same_queues(member, claimant) then return false end
  for _, each in ipairs(member.without) do
    if each == handler then return false end
  end
  return Policy.has_handler(member.digest, handler)
end

-- Whether the lane, which finds the account full, would be passed over for good unless it reserved a slot.
function Handover.needs_slot(lane, obstacle, claimant)
  local account = obstacle.account
  if obstacle.max then return account.taken_from ~= lane.tag end
  return lane.reservation_number or not is_seen_by_taker(account, lane, claimant) or Reservations.any_slot(account)
    or Crowding.is_outrun(lane, account, true)
end

local function could_start(lane)
  for _, definition in ipairs(Limits.definitions(lane.route.handler)) do
    if Requirements.room(Requirements.of_head(lane, definition)) then return true end
  end
  return false
end

local offer_timer = Timers.define('o', function(tag)
  local lane = Lanes.get(tag)
  if not lane or (lane.offer_ends or Call.NEVER) > Call.now then return end
  lane.offer_ends = nil
  Lanes.change(lane)
  if could_start(lane) then
    Reservations.drop(lane)
    Lanes.touch(lane)
  end
end)

-- Pools may define the lane's handler differently. If `find(needs)` gives an obstacle by every definition, returns the
-- last, and its needs.
local function obstacle_for_every_pool(lane, find)
  local obstacle, needs
  for _, definition in ipairs(Limits.definitions(lane.route.handler)) do
    needs = Requirements.of_head(lane, definition)
    obstacle = find(needs)
    if not obstacle then return nil end
  end
  return obstacle, needs
end

local function full_queue(needs)
  local obstacle = Requirements.obstacle(needs, 'set')
  return obstacle and obstacle.kind == 'full' and obstacle.account.kind == 'q' and obstacle
end

-- The lane's queue may have filled since it reserved in the account. It then waits its turn there, and the account's
-- room goes to others meanwhile.
local function fall_back_to_queue(lane, account)
  local obstacle, needs = obstacle_for_every_pool(lane, full_queue)
  if not obstacle then return end
  Reservations.make(lane, needs, obstacle)
  Reservations.give_up(lane, account)
  Lanes.change(lane)
end

-- The lane now has its room in the account, and waits for a wider one. It reserves there without its pool, or else
-- the clock would never start if that pool is silent, and the room would stay idle.
local function reserve_onward(lane, account)
  local obstacle, needs = obstacle_for_every_pool(lane, function(each)
    local wider = Crowding.wider_obstacle(each, account)
    return wider and not Reservations.covers(lane, wider) and wider
  end)
  if not obstacle or #(obstacle.account.reservations or {}) >= MAX_RESERVED_ONWARD then return end
  Reservations.make(lane, needs, obstacle)
  Requirements.wait_for(needs, obstacle)
  Lanes.change(lane)
end

-- Starts the clock for each job that has reserved in the account and could start now. A pool that is dead, frozen or
-- busy then holds up the others only once: only a claim or a survey makes a first reservation.
function Handover.watch(account)
  for _, reservation in ipairs(account.reservations or {}) do
    local lane = Lanes.get(reservation.tag)
    if not could_start(lane) then
      local move_on = Crowding.is_widest(lane.route, account) and fall_back_to_queue or reserve_onward
      move_on(lane, account)
    elseif not lane.offer_ends then
      lane.offer_ends = Call.now + OFFER_MS
      Lanes.change(lane)
      offer_timer.set(lane.tag, lane.offer_ends)
    end
  end
end

Placement.reservations_loosened.add(Handover.watch)

-- The lane's head waits only for its host to make room, which the host is doing.
function Handover.keep_offer(lane)
  if not lane.reservation_number then return end
  lane.offer_ends = Call.NEVER
  Lanes.change(lane)
end

return Handover
