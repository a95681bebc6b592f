-- What one account admits. These only read. An obstacle is named by its setting: paused, limit, budget, rate or
-- token_rate; for the last two the rate is returned as well.

local Gate = {}

-- An obstacle that waiting does not clear.
function Gate.closed(account, route)
  if Accounts.is_paused(account) then return 'paused' end
  local limits = Policy.limits(account.id, route)
  if limits.limit == 0 then return 'limit' end
  if limits.budget == 0 then return 'budget' end
  for _, rate in ipairs(limits.rates) do
    if rate.most == 0 then return rate.of, rate end
  end
end

-- A budget or token rate that is smaller, whole, than the job.
function Gate.oversized(account, cost, tokens)
  local limits = Policy.limits(account.id)
  if cost > (limits.budget or NEVER) then return 'budget' end
  for _, rate in ipairs(limits.rates) do
    if rate.of == 'token_rate' and tokens > rate.most then return rate.of, rate end
  end
end

-- How many more jobs may start, and what allows no more.
function Gate.slots(account, route)
  local limits = Policy.limits(account.id, route)
  local slots, obstacle, tightest = (limits.limit or NEVER) - account.running, 'limit', nil
  for _, rate in ipairs(limits.rates) do
    local left = rate.of == 'rate' and rate.most - Window.used(account, rate)
    if left and left < slots then slots, obstacle, tightest = left, rate.of, rate end
  end
  return slots, obstacle, tightest
end

-- `rank` is { tag, priority, reserved }: a lane, or the like for a job that is not at the head of one.
function Gate.outranks(reservation, rank)
  if reservation.priority ~= rank.priority then return reservation.priority > rank.priority end
  return reservation.tag ~= rank.tag and reservation.number < (rank.reserved or NEVER)
end

-- The cost and tokens that are set aside for jobs of higher rank.
function Gate.reserved(account, rank)
  local cost, tokens = 0, 0
  for _, reservation in ipairs(account.reservations or {}) do
    if Gate.outranks(reservation, rank) then cost, tokens = cost + reservation.cost, tokens + reservation.tokens end
  end
  return cost, tokens
end

-- The cost and tokens that a job of this rank may take, and the tightest token rate.
function Gate.spare(account, rank)
  local limits, tokens, tightest = Policy.limits(account.id), NEVER, nil
  for _, rate in ipairs(limits.rates) do
    local left = rate.of == 'token_rate' and rate.most - Window.used(account, rate)
    if left and left < tokens then tokens, tightest = left, rate end
  end
  local reserved_cost, reserved_tokens = Gate.reserved(account, rank)
  return math.max(0, (limits.budget or NEVER) - account.cost - reserved_cost), math.max(0, tokens - reserved_tokens),
    tightest
end

-- A budget or token rate that has too little left for the job.
function Gate.short(account, rank, cost, tokens)
  local spare_cost, spare_tokens, rate = Gate.spare(account, rank)
  if cost > spare_cost then return 'budget' end
  if tokens > spare_tokens then return 'token_rate', rate end
end

-- When a rate that is in the way will let the job through.
function Gate.opens(account, rate, rank, tokens)
  if rate.of == 'rate' then return Window.opens(account, rate, 1) end
  local _, reserved_tokens = Gate.reserved(account, rank)
  return Window.opens(account, rate, tokens + reserved_tokens)
end
