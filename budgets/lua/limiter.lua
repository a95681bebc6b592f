-- What one account admits. These functions only read. They name what is in the way by its setting: paused, limit,
-- budget, rate or token_rate; for the last two they return the rate as well.
-- A `rank` is { tag, priority, reservation_number }: a lane, or the like for a job that is not at the head of its lane.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local Clock = require('store/lua/clock')
local Limits = require('budgets/lua/limits')
local Pace = require('budgets/lua/pace')
local Window = require('budgets/lua/window')

local Limiter = {}

local NEVER = Call.NEVER

-- A pause, or a setting of 0: waiting for running jobs does not help.
function Limiter.closed(account, route)
  if account.paused_until and Accounts.is_paused(account) then return 'paused' end
  local limits = Limits.of(account, route)
  if limits.limit == 0 then return 'limit' end
  if limits.budget == 0 then return 'budget' end
  local rates = limits.rates
  for i = 1, #rates do
    if rates[i].max == 0 then return rates[i].of, rates[i] end
  end
end

-- A budget or token rate that is smaller, whole, than the job.
function Limiter.oversized(account, cost, tokens)
  local limits = Limits.of(account)
  if cost > (limits.budget or NEVER) then return 'budget' end
  local rates = limits.rates
  for i = 1, #rates do
    if rates[i].of == 'token_rate' and tokens > rates[i].max then return 'token_rate', rates[i] end
  end
end

function Limiter.outranks(reservation, rank)
  if reservation.priority ~= rank.priority then return reservation.priority > rank.priority end
  return reservation.tag ~= rank.tag and reservation.number < (rank.reservation_number or NEVER)
end

-- What jobs of higher rank have reserved: cost, tokens, slots, and the lowest limit that one of them has of its own.
function Limiter.reserved(account, rank)
  local cost, tokens, slots, own_limit = 0, 0, 0, nil
  if not account.reservations or not rank then return cost, tokens, slots, own_limit end
  for _, reservation in ipairs(account.reservations) do
    if Limiter.outranks(reservation, rank) then
      cost, tokens, slots = cost + reservation.cost, tokens + reservation.tokens, slots + (reservation.slot and 1 or 0)
      own_limit = reservation.max and math.min(own_limit or NEVER, reservation.max) or own_limit
    end
  end
  return cost, tokens, slots, own_limit
end

-- How many jobs of so many tokens the rate lets start now. Whether the tokens fit its window is for Limiter.short.
-- Then, as from Pace.slots, when one may and how much they may take.
local function slots_under(account, route, rate, tokens, reserved)
  local unit = rate.of == 'rate' and 1 or tokens or 0
  if unit == 0 then return NEVER end
  if Clock.doubted_until() then return 0, Clock.doubted_until() end
  local used = Window.used(account, rate)
  if used + unit > rate.max then return rate.of == 'rate' and 0 or NEVER end
  local paced, opens, allowance = Pace.slots(account, route, rate, unit, used, reserved)
  if rate.of == 'rate' then return math.min(paced, rate.max - used - reserved), opens end
  return paced, opens, allowance
end

-- How many more jobs of this rank and so many tokens may start, the setting that allows no more, and its rate. Last
-- come the tokens that the pace allows a batch which starts with such a job.
function Limiter.slots(account, route, rank, tokens)
  local limits, _, _, reserved, own_limit = Limits.of(account, route), Limiter.reserved(account, rank)
  local rates, setting, tightest, allowance = limits.rates, 'limit', nil, NEVER
  local limit = limits.limit or NEVER
  local slots = (own_limit and own_limit < limit and own_limit or limit) - account.running - reserved
  for i = 1, #rates do
    local left, _, allowed = slots_under(account, route, rates[i], tokens, reserved)
    if allowed and allowed < allowance then allowance = allowed end
    if left < slots then slots, setting, tightest = left, rates[i].of, rates[i] end
  end
  return slots, setting, tightest, allowance
end

-- The cost and tokens that a job of this rank may take, and the tightest token rate.
function Limiter.spare(account, rank)
  local limits, tokens, tightest = Limits.of(account), NEVER, nil
  local rates = limits.rates
  for i = 1, #rates do
    local left = rates[i].of == 'token_rate' and rates[i].max - Window.used(account, rates[i])
    if left and left < tokens then tokens, tightest = left, rates[i] end
  end
  local reserved_cost, reserved_tokens = Limiter.reserved(account, rank)
  local cost = (limits.budget or NEVER) - account.cost - reserved_cost
  tokens = tokens - reserved_tokens
  return cost > 0 and cost or 0, tokens > 0 and tokens or 0, tightest
end

-- A budget or token rate that has too little left for the job.
function Limiter.short(account, rank, cost, tokens)
  local spare_cost, spare_tokens, rate = Limiter.spare(account, rank)
  if cost > spare_cost then return 'budget' end
  if tokens > spare_tokens then return 'token_rate', rate end
end

-- When a rate that is in the way will let the job through; nil if only a reservation is in the way.
function Limiter.opens(account, route, rate, rank, tokens)
  local _, reserved_tokens, reserved_slots = Limiter.reserved(account, rank)
  local _, paced_at = slots_under(account, route, rate, tokens, reserved_slots)
  return Window.opens(account, rate, rate.of == 'rate' and 1 + reserved_slots or tokens + reserved_tokens) or paced_at
end

return Limiter
