-- The limits on each account, and the definitions of each handler, over all the policies in force. Within each
-- policy, a value that was set at run time wins over that of the account's plan, and that over the config's.
-- budgets/policy.cpp writes these fields of a policy:
--   q<queue>, g<group>, w<prefix>   an entry: { by, limit, budget, rate = [n, ms], token_rate, max_waiting, weight }
--   l<plan>                         likewise
--   c<account>                      a list of { by, limit, handler }: its handlers' lowest concurrency_limits
--   d<handler>                      the handler's definition: { group, cost, tokens, warm, on_dead }
--   p<handler>                      its place among the handlers; see jobs/lua/offers.lua
--   m<group>                        the handlers in that group
-- `by` is the table of the config that the figures come from.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Phases = require('store/lua/phases')
local Plans = require('budgets/lua/plans')
local Policy = require('fleet/lua/policy')
local RunTimeLimits = require('budgets/lua/run_time_limits')

local Limits = {}

local CEILINGS = { limit = 'concurrency_limit', budget = 'cost_budget', max_waiting = 'max_waiting' }
local RATES = { rate = 'rate_limit', token_rate = 'token_rate' }
local RUN_TIME = 'queue limit' -- the source of what no table of the config has

-- The value of the first entry that has the key, and its source.
local function first_with(entries, key)
  for _, entry in ipairs(entries) do
    if entry[key] then return entry[key], entry.by or RUN_TIME end
  end
end

local function setting_name(source, key)
  return source == RUN_TIME and key .. ' set by `queue limit`' or source .. '.' .. key
end

local function add_rate(rates, of, rate, source)
  for _, each in ipairs(rates) do
    if each.of == of and each.max == rate[1] and each.window == rate[2] then return end
  end
  rates[#rates + 1] = { of = of, max = rate[1], window = rate[2], from = source, by = setting_name(source, RATES[of]) }
end

-- `entries` are in order of precedence, key by key.
local function tighten(limits, entries)
  for key, setting in pairs(CEILINGS) do
    local max, source = first_with(entries, key)
    if max and max < (limits[key] or Call.NEVER) then
      limits[key], limits[key .. '_from'], limits[key .. '_by'] = max, source, setting_name(source, setting)
    end
  end
  for key in pairs(RATES) do
    local rate, source = first_with(entries, key)
    if rate then add_rate(limits.rates, key, rate, source) end
  end
end

local function lighten(limits, entries)
  local weight, source = first_with(entries, 'weight')
  if (weight or 1) < (limits.weight or Call.NEVER) then limits.weight, limits.weight_from = weight or 1, source end
end

local pattern_text = Policy.derive(function(key) return Policy.text(string.match(key, '([^\t]*)\t(.*)')) end)

-- The policy's entry for the account and its list of caps, as one JSON list. One entry applies, whole: that of the
-- exact name, else that of the longest prefix.
local function texts_in(policy, id)
  local texts = Db.read('HMGET', 'policy:' .. policy.digest, id, 'c' .. id)
  local entry, lengths = texts[1], policy.prefix_lengths
  for i = 1, string.sub(id, 1, 1) == 'g' and #lengths or 0 do
    entry = entry or lengths[i] < #id and pattern_text(policy.digest .. '\tw' .. string.sub(id, 2, lengths[i] + 1))
  end
  return '[' .. (entry or '{}') .. ',' .. (texts[2] or '[]') .. '],'
end

local NO_PLAN, NO_POLICY = { {} }, { { {}, {} } }

-- `key` is JSON: texts_in for each policy, the run-time entry, and then the handler whose own limit is left out. All
-- the tenants under one pattern and on one plan have the same key, and so share their limits.
local tightest = Policy.derive(function(key)
  local limits, parts = { rates = {}, era = Policy.era(), key = key }, cjson.decode(key)
  local replaced = table.remove(parts)
  local own = table.remove(parts)
  for i, part in ipairs(parts[1] and parts or NO_POLICY) do
    for _, plan in ipairs(own.plan and Plans.entries(own.plan, Policy.in_force()[i]) or NO_PLAN) do
      tighten(limits, { own, plan, part[1] })
      lighten(limits, { own, plan, part[1] })
      for _, cap in ipairs(part[2]) do
        if cap.handler ~= replaced then tighten(limits, { own, plan, cap }) end
      end
    end
  end
  limits.plan, limits.plan_from, limits.weight = own.plan, RUN_TIME, limits.weight_from and limits.weight
  limits.weight_above_one = (limits.weight or 1) > 1 and limits.weight or nil
  limits.has_rates = limits.rates[1] ~= nil
  limits.any = limits.limit or limits.budget or limits.has_rates
  return limits
end)

local NO_HANDLER = ',false]'

local function look_up(id)
  local key, policies = '[', Policy.in_force()
  for i = 1, #policies do key = key .. texts_in(policies[i], id) end
  return tightest(key .. (RunTimeLimits.text(id) or '{}') .. NO_HANDLER)
end

local function for_step(limits, handler)
  limits.steps = limits.steps or {}
  limits.steps[handler] = limits.steps[handler]
    or tightest(string.sub(limits.key, 1, -#NO_HANDLER) .. cjson.encode(handler) .. ']')
  return limits.steps[handler]
end

local era

local function note_policies() era = Policy.era() end

Phases.begin.add(note_policies)

-- For when the policies change within a call.
Limits.refresh = note_policies

-- Returns { limit, budget, max_waiting, weight }, each with its source under KEY_from and its setting under KEY_by;
-- `rates`: { of, max, window, from, by }; and the `plan`. `any` is set if one of them can hold a job back.
-- With a route, the limits for that route's jobs: a step's concurrency_limit takes the place of its handler's.
function Limits.of(account, route)
  local limits = account.limits
  if not limits or limits.era ~= era then
    limits = look_up(account.id)
    account.limits = limits
  end
  return route and route.step_limit and for_step(limits, route.handler) or limits
end

-- For when the account's run-time entry has changed. Returns its limits.
function Limits.look_again(account)
  account.limits = false
  return Limits.of(account)
end

-- The handler's different definitions; and under each digest, that policy's.
local definitions_of = Policy.derive(function(handler)
  local definitions, by_text = {}, {}
  for _, policy in ipairs(Policy.in_force()) do
    local text = Policy.text(policy.digest, 'd' .. handler)
    if text and not by_text[text] then
      by_text[text] = cjson.decode(text)
      definitions[#definitions + 1] = by_text[text]
    end
    definitions[policy.digest] = by_text[text]
  end
  -- A handler that no policy has asks for nothing beyond its jobs' own figures.
  definitions[1] = definitions[1] or { cost = 0, tokens = 0 }
  return definitions
end)

Limits.definitions = definitions_of

-- Nil if that policy lacks the handler, or is not in force, as for a worker that has yet to hear of a reload.
function Limits.definition(digest, handler) return definitions_of(handler)[digest] end

-- Every group that a policy in force puts the handler in; more than one while a rolling deploy renames the group.
Limits.groups_of = Policy.derive(function(handler)
  local groups, seen = {}, {}
  for _, definition in ipairs(definitions_of(handler)) do
    local group = definition.group
    if group and not seen[group] then groups[#groups + 1], seen[group] = group, true end
  end
  return groups
end)

local NO_HANDLERS = { by_name = {} }

-- Every handler that a policy in force puts in the group, and the same as a set under `by_name`.
Limits.handlers_in = Policy.derive(function(group)
  local seen = {}
  local all = { by_name = seen }
  for _, handlers in ipairs(Policy.values('m' .. group)) do
    for _, handler in ipairs(handlers) do
      if not seen[handler] then all[#all + 1], seen[handler] = handler, true end
    end
  end
  return all[1] and all or NO_HANDLERS
end)

-- Whether a live supervisor would take a job on this route.
function Limits.is_served(route)
  for _, policy in ipairs(Policy.in_force()) do
    for _, pool in ipairs(policy.pools) do
      if (not pool.queues or pool.queues[route.queue]) and not pool.without[route.handler]
        and Limits.definition(policy.digest, route.handler) then
        return true
      end
    end
  end
  return false
end

return Limits
