-- What a search learns from the lane sets that it cannot take from. The claimant's `needed` has the accounts that an
-- earlier job, which it could run, is waiting for.
-- A refusal is { account, is_needed, is_shut }. Where many accounts are full, as when each handler has a limit of its
-- own, it is also kept in the cache until the account's use changes. Later searches then need not judge the set again.

local Accounts = require('budgets/lua/accounts')
local Bottlenecks = require('jobs/lua/bottlenecks')
local Call = require('store/lua/call')

local Refusals = {}

-- The first so many of a search are never taken from the cache, as most fleets have no more full accounts than that.
local FRESH_REFUSALS = 2
-- Refusals stand for up to so long, well within the time for which an account stays contended. They lapse at different
-- times, so that no search has to renew them all.
local MIN_STANDS_MS, MAX_STANDS_MS = 250, 750

local function need(claimant, account)
  claimant.needed = claimant.needed or {}
  claimant.needed[account] = true
end

-- For a job that could start, and that the claimant leaves where it is.
function Refusals.pass_over(claimant, needs)
  for _, account in ipairs(needs.accounts) do need(claimant, account) end
end

-- Claimants that differ in none of this would find the same, and reserve the same.
local function kind_of(claimant)
  claimant.kind = claimant.kind or table.concat({ claimant.supervisor or '', claimant.policy or '', claimant.only or '',
    claimant.reserves and 'reserves' or '', claimant.idle and 'idle' or '' }, '\t')
  return claimant.kind
end

local function learn(claimant, set, refusal)
  claimant.refusals = (claimant.refusals or 0) + 1
  if refusal.is_needed then need(claimant, refusal.account) end
  if refusal.is_shut then Bottlenecks.note(claimant, set, refusal.account, refusal.priority) end
end

function Refusals.note(claimant, set, lane, refusal)
  refusal.priority = lane.priority
  learn(claimant, set, refusal)
  if claimant.refusals <= FRESH_REFUSALS then return end
  refusal.member = lane.member
  refusal.lapses = Call.now + MIN_STANDS_MS + claimant.refusals * 97 % (MAX_STANDS_MS - MIN_STANDS_MS)
  set.refused_by, Accounts.refusals(refusal.account)[kind_of(claimant)] = refusal.account, refusal
end

-- For a set that has `refused_by`: whether it would be refused again. If so, the claimant learns the same from it.
function Refusals.still_stands(claimant, set)
  local kept = (claimant.refusals or 0) >= FRESH_REFUSALS and set.refused_by.refusals
  local refusal = kept and kept[claimant.kind or kind_of(claimant)]
  if not refusal or refusal.member ~= set.member or refusal.lapses < Call.now then return false end
  learn(claimant, set, refusal)
  return true
end

-- For after a take, which may have ended reservations and so opened what was shut.
function Refusals.forget(claimant)
  if claimant.refusals then claimant.kind, claimant.shut, claimant.shut_to_others = nil, nil, nil end
end

return Refusals
