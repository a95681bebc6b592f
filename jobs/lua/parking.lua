-- A lane that its own group holds back is parked on that account, where it costs nothing until the account loosens.
-- The index `parked` has account, rank and tag, with tabs between them, so the lane whose turn comes first is first.

local Accounts = require('budgets/lua/accounts')
local Cache = require('store/lua/cache')
local Call = require('store/lua/call')
local Index = require('store/lua/index')
local LaneSets = require('jobs/lua/lane_sets')
local Lanes = require('jobs/lua/lanes')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Timers = require('store/lua/timers')

local Parking = {}
local unfinished -- the accounts that this call has loosened, and whose parked lanes it has only begun to look at

-- Up to so many lanes of one account are all looked at when it loosens. Of more, only the first few are, unless those
-- leave room. So a job's end costs little even in a group that has jobs of every handler.
local FEW_LANES, FIRST_LANES = 8, 2
local LANES_A_STEP = 32

Cache.opened.add(function() unfinished = {} end)

-- With no account, the lane is parked no longer.
function Parking.set(set, lane, account, for_now)
  if not account and not lane.parked_on then return end
  if (for_now or nil) ~= lane.parked_for_now then LaneSets.count_parked_for_now(set, for_now and 1 or -1) end
  lane.parked_for_now = for_now or nil
  Lanes.change(lane)
  -- The rounds of different queues cannot be compared, but the numbers of their turns can.
  local member = account
    and string.format('%s\t%014x%011x\t%s', account.id, LaneSets.score(lane, 0), lane.number, lane.tag)
  if member == lane.parked_as then return end
  if lane.parked_on then
    local before = Accounts.get(lane.parked_on)
    before.parked = before.parked - 1
    Accounts.change(before)
    Index.remove('parked', lane.parked_as)
  end
  lane.parked_on, lane.parked_as = account and account.id, member
  if account then
    account.parked = account.parked + 1
    Accounts.change(account)
    Index.add('parked', member)
  end
end

function Parking.lane_of(member) return Lanes.get(string.match(member, '\t(%x+)$')) end

local function parked_after(account, cursor, count) return Index.after('parked', cursor, count, account.id .. '\t') end

-- Touches the next so many lanes that are parked on the account, and moves its cursor.
local function recheck(account, count)
  local members = parked_after(account, account.recheck_after or '', count)
  for _, member in ipairs(members) do Lanes.touch(Parking.lane_of(member)) end
  Call.spend(#members)
  if members[count] and count < account.parked then
    account.recheck_after = members[count]
  else
    account.recheck_after, account.recheck_again = account.recheck_again and '', nil
  end
  if account.recheck_after then unfinished[account] = true end
  Accounts.change(account)
end

-- For an account that may admit more than before.
function Parking.loosen(account)
  if account.recheck_after then
    account.recheck_again = true
  elseif Call.is_spent() then
    account.recheck_after, unfinished[account] = '', true
  else
    recheck(account, account.parked > FEW_LANES and FIRST_LANES or FEW_LANES)
  end
  Accounts.change(account)
end

-- Whether the lanes that are left to look at would only be parked again. Then the account will loosen once more.
local function is_used_up(account)
  if Limiter.closed(account) then return false end
  local slots, _, rate = Limiter.slots(account, nil, nil, 0)
  if slots > 0 and (Limits.of(account).limit or Limiter.spare(account) > 0) then return false end
  local member = parked_after(account, account.recheck_after, 1)[1]
  if member and not Parking.lane_of(member).parked_for_now then return false end
  if slots <= 0 and rate then Accounts.open_at(account, Limiter.opens(account, nil, rate, nil, 0)) end
  return true
end

local recheck_timer = Timers.define('k', function(id)
  local account = Accounts.get(id)
  if account.recheck_after then unfinished[account] = true end
end)

-- Goes on with one account that has lanes left to look at. Returns false if there is none.
function Parking.carry_on()
  local account = next(unfinished)
  if not account then return false end
  unfinished[account] = nil
  if account.running > 0 and is_used_up(account) then
    account.recheck_after, account.recheck_again = nil, nil
    Accounts.change(account)
  elseif Call.is_spent() then
    recheck_timer.set(account.id, Call.now)
  else
    recheck(account, LANES_A_STEP)
  end
  return true
end

return Parking
