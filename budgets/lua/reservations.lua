-- The room that the head of a lane keeps in each account that it was found full or short of, so that later jobs cannot
-- keep it out. All reservations of one lane have the same number, so the highest-ranked lane of the fleet never waits
-- for another. The index `reserved` lists the lanes that have any. The caller has the lane's row written.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Index = require('store/lua/index')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Requirements = require('budgets/lua/requirements')

local Reservations = {}

local function withdraw_from(account, lane)
  local kept = {}
  for _, reservation in ipairs(account.reservations or {}) do
    if reservation.tag ~= lane.tag then kept[#kept + 1] = reservation end
  end
  account.reservations = kept[1] and kept
  Accounts.change(account)
end

-- Whether the lane has reserved what it lacks in the obstacle's account.
function Reservations.covers(lane, obstacle)
  local held = lane.reserved_in and lane.reserved_in[obstacle.account.id]
  return held == 'slot' or held and obstacle.kind == 'short'
end

-- Reserves the head's cost and tokens. If the account is full, it also reserves a slot: one that is below the job's own
-- limit, if it has one there.
function Reservations.make(lane, needs, obstacle)
  local account, route, is_full = obstacle.account, lane.route, obstacle.kind == 'full'
  if not lane.reservation_number then
    lane.reservation_number, lane.reserved_in = Call.next_number(), {}
    Index.add('reserved', lane.tag)
  end
  local max = is_full and math.min(account == needs.owner and route.limit or Call.NEVER,
    account == needs.provider and route.step_limit or Call.NEVER)
  lane.reserved_in[account.id] = is_full and 'slot' or true
  withdraw_from(account, lane)
  account.reservations = account.reservations or {}
  table.insert(account.reservations, {
    tag = lane.tag, priority = lane.priority, number = lane.reservation_number, cost = needs.cost,
    tokens = needs.tokens, queue = route.queue, handler = route.handler, slot = is_full or nil,
    max = max and max < Call.NEVER and max or nil,
  })
end

function Reservations.any_slot(account)
  for _, reservation in ipairs(account.reservations or {}) do
    if reservation.slot then return true end
  end
  return false
end

-- For a lane that keeps a reservation in another account, or else is dropped.
function Reservations.give_up(lane, account)
  lane.reserved_in[account.id] = nil
  withdraw_from(account, lane)
  Accounts.open_up(account)
end

-- Gives up the lane's reservations, except the one in the account `kept`.
function Reservations.drop(lane, kept)
  if not lane.reservation_number then return end
  for id in pairs(lane.reserved_in) do
    local account = Accounts.get(id)
    if account ~= kept then Reservations.give_up(lane, account) end
  end
  if not next(lane.reserved_in) then
    lane.reservation_number, lane.reserved_in, lane.offer_ends = nil, nil, nil
    Index.remove('reserved', lane.tag)
  end
end

-- Whether a job that this claimant could run has reserved in the account, ahead of the lane.
function Reservations.any_ahead_of(lane, account, claimant)
  for _, reservation in ipairs(account.reservations or {}) do
    if Limiter.outranks(reservation, lane) and claimant.offer(reservation.handler)
      and (not reservation.slot or (claimant.only or reservation.handler) == reservation.handler)
      and (not claimant.serves or claimant.serves[reservation.queue]) then
      return true
    end
  end
  return false
end

local function match(lane, needs)
  local unmatched = 0
  for _ in pairs(lane.reserved_in) do unmatched = unmatched + 1 end
  for _, account in ipairs(needs.accounts) do
    for _, each in ipairs(account.reservations or {}) do
      if each.tag == lane.tag and each.cost == needs.cost and each.tokens == needs.tokens then
        unmatched = unmatched - 1
      end
    end
  end
  return unmatched == 0
end

-- Whether the lane's head can still start by waiting, on the accounts and with the figures that it reserved.
function Reservations.are_live(lane)
  if not Limits.is_served(lane.route) then return false end
  for _, definition in ipairs(Limits.definitions(lane.route.handler)) do
    local needs = Requirements.of_head(lane, definition)
    local obstacle = Requirements.obstacle(needs, 'any')
    if match(lane, needs) and not (obstacle and (obstacle.kind == 'closed' or obstacle.kind == 'oversized')) then
      return true
    end
  end
  return false
end

return Reservations
