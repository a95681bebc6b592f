-- Lets a claim pass over all that waits behind one full account, having tested it once: the lane sets of a provider's
-- many handlers, and the many queues that have only such sets.
--
-- A bottleneck is an account, and whether a job takes any cost and any tokens there. A claim finds one shut if not even
-- the smallest such job would pass. `claimant.shut` then has the lowest score that it is shut for.
-- A queue whose sets were all behind shut providers keeps them in `behind`, with its first set's score, until it has
-- another set or a more urgent lane.

local Accounts = require('budgets/lua/accounts')
local Call = require('store/lua/call')
local LaneSets = require('jobs/lua/lane_sets')
local Limiter = require('budgets/lua/limiter')
local Limits = require('budgets/lua/limits')
local Queues = require('jobs/lua/queues')

local Bottlenecks = {}

local MAX_PROVIDERS_BEHIND = 4

local function least(route, figure, class)
  if class ~= 'h' then return class == '+' and 1 or 0 end
  for _, definition in ipairs(Limits.definitions(route.handler)) do
    if definition[figure] == 0 then return 0 end
  end
  return 1
end

-- Gives the set the least that its jobs take, and the names of its bottlenecks in its queue and at its provider.
local function name_bottlenecks(set)
  local route = set.route
  set.least_cost, set.least_tokens = least(route, 'cost', route.cost_class), least(route, 'tokens', route.tokens_class)
  -- A step's own limit takes the place of another, so such a set shares its bottlenecks with no other.
  set.suffix = string.format('\t%d%d%s', set.least_cost, set.least_tokens, route.step_limit and set.id or '')
  set.in_queue = route.queue_account .. set.suffix
  set.at_provider = Accounts.provider(route, Limits.groups_of(route.handler)[1]).id .. set.suffix
end

local function is_shut(set, account, rank)
  if Limiter.closed(account, set.route) then return true end
  local slots, _, rate = Limiter.slots(account, set.route, rank, set.least_tokens)
  if slots > 0 then
    local setting
    setting, rate = Limiter.short(account, rank, set.least_cost, set.least_tokens)
    if not setting then return false end
  end
  if rate then Accounts.open_at(account, Limiter.opens(account, set.route, rate, rank, set.least_tokens)) end
  return true
end

-- For an account that has refused the set's lane.
function Bottlenecks.note(claimant, set, lane, account)
  if set.queue.ready == 1 and Call.meta.active <= 1 then return end
  if not set.suffix then name_bottlenecks(set) end
  if not is_shut(set, account, { priority = lane.priority }) then return end
  local name, score = account.id .. set.suffix, LaneSets.first_unreserved_score(lane.priority)
  claimant.shut, claimant.shut_to_others = claimant.shut or {}, claimant.shut_to_others or {}
  claimant.shut_to_others[name] = score
  -- A job that a busy worker cannot start reserves no slot, so one that it can start must still be looked at.
  if (claimant.only or set.handler) == set.handler then claimant.shut[name] = score end
end

-- Only for a claimant that has `shut`.
function Bottlenecks.hold_set(claimant, set)
  if not set.suffix then name_bottlenecks(set) end
  local shut = claimant.only and claimant.only ~= set.handler and claimant.shut_to_others or claimant.shut
  local at_provider, in_queue = shut[set.at_provider], shut[set.in_queue]
  return at_provider and set.score >= at_provider or in_queue and set.score >= in_queue
end

-- Likewise.
function Bottlenecks.hold_queue(claimant, queue)
  local behind, shut = queue.behind, claimant.shut
  if not behind or behind.policy_changes ~= Call.meta.policy_changes then return false end
  local providers = behind.providers
  for i = 1, #providers do
    if not shut[providers[i]] or behind.score < shut[providers[i]] then return false end
  end
  return true
end

-- Likewise, for a queue in which it has found nothing.
function Bottlenecks.note_queue(claimant, queue)
  if queue.behind and queue.behind.policy_changes == Call.meta.policy_changes then return end
  local sets, providers, seen = LaneSets.sorted(queue), {}, {}
  for _, set in ipairs(sets) do
    if not set.suffix then name_bottlenecks(set) end
    if not claimant.shut[set.at_provider] then return end
    if not seen[set.at_provider] then seen[set.at_provider], providers[#providers + 1] = true, set.at_provider end
  end
  if not sets[1] or #providers > MAX_PROVIDERS_BEHIND then return end
  queue.behind = { providers = providers, score = sets[1].score, policy_changes = Call.meta.policy_changes }
  Queues.change(queue)
end

return Bottlenecks
