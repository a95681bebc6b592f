-- Lets a claim pass over all that waits behind one full account, having tested it once: the lane sets of a provider's
-- many handlers, and the many queues that have only such sets.
--
-- A bottleneck is an account, and whether a job takes any cost and any tokens there. A claim finds one shut if not even
-- the smallest such job would pass. `claimant.shut` then has the lowest score that it is shut for.
-- A queue whose sets were all behind shut providers keeps that in `behind`, until it has another set or a more urgent
-- lane. Its lines are the lowest score of its first set's priority, `meta.policy_changes`, and the providers.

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
  set.at_provider = Accounts.provider(route, Limits.groups_of(route.handler)[1]).id .. set.suffix
  set.bottlenecks = set.at_provider .. '\n' .. route.queue_account .. set.suffix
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

local function is_still_behind(claimant, behind)
  local score, policy_changes, providers = string.match(behind, '^(%d+)\n(%d+)\n(.*)')
  if tonumber(policy_changes) ~= Call.meta.policy_changes then return false end
  for name in string.gmatch(providers, '[^\n]+') do
    if not claimant.shut[name] or tonumber(score) < claimant.shut[name] then return false end
  end
  return true
end

local function lowest_shut(shut, set)
  local score = Call.NEVER * 2
  for name in string.gmatch(set.bottlenecks, '[^\n]+') do score = math.min(score, shut[name] or score) end
  return score
end

-- The place of the first of these sets, from that place on, that no shut bottleneck holds. Only for a claimant that has
-- `shut`. Thousands may be passed over, and neighbours mostly wait for the same.
function Bottlenecks.pass_sets(claimant, sets, place)
  local only, set, bottlenecks, shut_from = claimant.only, sets[place], nil, nil
  if set and set.queue.behind and is_still_behind(claimant, set.queue.behind) then return #sets + 1 end
  while set do
    if set.bottlenecks ~= bottlenecks or not bottlenecks then
      if not set.suffix then name_bottlenecks(set) end
      bottlenecks, shut_from = set.bottlenecks, lowest_shut(only and claimant.shut_to_others or claimant.shut, set)
    end
    if set.score < shut_from or only and set.handler == only and set.score < lowest_shut(claimant.shut, set) then
      break
    end
    place = place + 1
    set = sets[place]
  end
  return place
end

-- Likewise for queues.
function Bottlenecks.pass_queues(claimant, queues, place)
  local held, queue = {}, queues[place]
  while queue do
    local behind = queue.behind
    if not held[behind] then
      if not behind or not is_still_behind(claimant, behind) then break end
      held[behind] = true
    end
    place = place + 1
    queue = queues[place]
  end
  return place
end

-- For a queue in which such a claimant has found nothing.
function Bottlenecks.note_queue(claimant, queue)
  if queue.behind and is_still_behind(claimant, queue.behind) then return end
  local sets, providers, seen = LaneSets.sorted(queue), {}, {}
  for _, set in ipairs(sets) do
    if not set.suffix then name_bottlenecks(set) end
    if not claimant.shut[set.at_provider] or set.score < claimant.shut[set.at_provider] then return end
    if not seen[set.at_provider] then seen[set.at_provider], providers[#providers + 1] = true, set.at_provider end
  end
  if not sets[1] or #providers > MAX_PROVIDERS_BEHIND then return end
  local score = LaneSets.first_unreserved_score(LaneSets.priority_of(sets[1].score))
  local behind = string.format('%d\n%d\n', score, Call.meta.policy_changes) .. table.concat(providers, '\n')
  if behind == queue.behind or sets[1].score < score then return end
  queue.behind = behind
  Queues.change(queue)
end

return Bottlenecks
