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
local Policy = require('fleet/lua/policy')
local Queues = require('jobs/lua/queues')
local Text = require('store/lua/text')

local Bottlenecks = {}

local MAX_PROVIDERS_BEHIND = 4

-- A handler's provider, and whether its jobs take any cost and tokens under all of its definitions, as 1 or 0.
local handler_facts = Policy.derive(function(handler)
  local group = Limits.groups_of(handler)[1]
  local facts = { provider = group and 'g' .. group or 'h' .. handler, cost = 1, tokens = 1 }
  for _, definition in ipairs(Limits.definitions(handler)) do
    facts.cost, facts.tokens = math.min(facts.cost, definition.cost), math.min(facts.tokens, definition.tokens)
  end
  return facts
end)

local LEAST = { ['0'] = 0, ['+'] = 1 }

-- Gives the set the least that its jobs take, and the names of its bottlenecks at its provider and in its queue.
local function name_bottlenecks(set)
  local route, facts = set.route, handler_facts(set.handler)
  set.least_cost, set.least_tokens = LEAST[route.cost_class] or facts.cost, LEAST[route.tokens_class] or facts.tokens
  -- A step's own limit takes the place of another, so such a set shares its bottlenecks with no other.
  set.suffix = '\t' .. Text.number(set.least_cost) .. Text.number(set.least_tokens)
    .. (route.step_limit and set.id or '')
  set.at_provider = (route.lanes_have_providers and route.handler_account
    or route.provider_group and 'g' .. route.provider_group or facts.provider) .. set.suffix
  set.in_queue = route.queue_account .. set.suffix
end

local function refuses_least(set, account, rank)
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

-- Whether the account, which has refused the set's lane, is shut for all that would follow it.
function Bottlenecks.is_shut(set, lane, account)
  if set.queue.ready == 1 and Call.meta.active <= 1 then return false end
  -- The first lane that has not reserved must still be looked at, since it may be outrun; see jobs/lua/crowding.lua.
  if account.kind == 'q' and lane.reservation_number then return false end
  if not set.suffix then name_bottlenecks(set) end
  return refuses_least(set, account, { priority = lane.priority })
end

-- For such an account.
function Bottlenecks.note(claimant, set, account, priority)
  local name, score = account.id .. set.suffix, LaneSets.first_unreserved_score(priority)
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
  local at_provider, in_queue = shut[set.at_provider] or math.huge, shut[set.in_queue] or math.huge
  return at_provider < in_queue and at_provider or in_queue
end

-- The place of the first of these sets, from that place on, that no shut bottleneck holds, or at which `max_steps`
-- have been spent. Only for a claimant that has `shut`. Thousands may be passed over, and neighbours mostly wait for
-- the same.
function Bottlenecks.pass_sets(claimant, sets, place, max_steps)
  local only, set, provider, shut_from = claimant.only, sets[place], nil, nil
  while set do
    if set.at_provider ~= provider or not provider then
      if Call.steps > max_steps then break end
      if not set.suffix then name_bottlenecks(set) end
      provider, shut_from = set.at_provider, lowest_shut(only and claimant.shut_to_others or claimant.shut, set)
    end
    if set.score < shut_from or only and set.handler == only and set.score < lowest_shut(claimant.shut, set) then
      break
    end
    place = place + 1
    set = sets[place]
  end
  return place
end

-- Whether all of the queue's sets are held.
function Bottlenecks.hold_queue(claimant, queue) return queue.behind and is_still_behind(claimant, queue.behind) end

-- As Bottlenecks.pass_sets, for queues.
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
  if Bottlenecks.hold_queue(claimant, queue) then return end
  local sets, providers, seen = LaneSets.sorted(queue), {}, {}
  for _, set in ipairs(sets) do
    if not set.suffix or not claimant.shut[set.at_provider] or set.score < claimant.shut[set.at_provider] then
      return
    end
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
