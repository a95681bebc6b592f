-- The place that the head of a lane keeps in each budget that it was found short of, so that later jobs cannot keep it
-- out. All of a lane's reservations have one rank, so the highest in the fleet never waits for another.

local Reservations = {}

local function withdraw_from(account, lane)
  local kept = {}
  for _, reservation in ipairs(account.reservations or {}) do
    if reservation.tag ~= lane.tag then kept[#kept + 1] = reservation end
  end
  account.reservations = kept[1] and kept
end

function Reservations.holds(lane, account) return lane.holds and lane.holds[account.id] end

function Reservations.make(lane, terms, account)
  if not lane.reserved then
    lane.reserved, lane.holds = Call.next_turn(), {}
    Index.add('reserved', lane.tag)
  end
  lane.holds[account.id] = true
  withdraw_from(account, lane)
  account.reservations = account.reservations or {}
  table.insert(account.reservations, {
    tag = lane.tag, priority = lane.priority, number = lane.reserved, cost = terms.cost, tokens = terms.tokens,
    queue = lane.route.queue, handler = lane.route.handler,
  })
end

-- Gives up all but the one in `kept`.
function Reservations.drop(lane, kept)
  if not lane.reserved then return end
  for id in pairs(lane.holds) do
    local account = Accounts.get(id)
    if account ~= kept then
      lane.holds[id] = nil
      withdraw_from(account, lane)
      Accounts.open_up(account)
    end
  end
  if not next(lane.holds) then
    lane.reserved, lane.holds = nil, nil
    Index.remove('reserved', lane.tag)
  end
end

-- Whether a job that this claimant could run already waits for the account. If so, the lane's turn has not come.
function Reservations.ahead_of(lane, account, claimant)
  for _, reservation in ipairs(account.reservations or {}) do
    if Gate.outranks(reservation, lane) and claimant.offers[reservation.handler]
      and (not claimant.serves or claimant.serves[reservation.queue]) then
      return true
    end
  end
  return false
end

-- Whether the reserved job can still start by waiting, on the accounts and with the figures that it reserved.
function Reservations.is_live(lane)
  if not Policy.served(lane.route) then return false end
  for _, definition in ipairs(Policy.definitions(lane.route.handler)) do
    local terms = Terms.of(lane.route, definition, lane, lane)
    local own, matching, held = Terms.lane_obstacle(terms), 0, 0
    for _, account in ipairs(terms.accounts) do
      for _, each in ipairs(account.reservations or {}) do
        if each.tag == lane.tag and each.cost == terms.cost and each.tokens == terms.tokens then
          matching = matching + 1
        end
      end
    end
    for _ in pairs(lane.holds) do held = held + 1 end
    if matching == held and not (Terms.set_closed(terms) or Terms.oversized(terms) or own and own.kind == 'closed') then
      return true
    end
  end
  return false
end
