-- The limits on each account, and the definitions of each handler, over all the policies in force.
-- budgets/policy.cpp writes these fields of a policy:
--   q<queue>, g<group>, w<prefix>   { by, limit, budget, rate = [n, ms], token_rate = [n, ms], max_waiting }
--   c<account>                      a list of { by, limit, handler }: its handlers' lowest concurrency_limits
--   d<handler>                      the handler's definition: { group, cost, tokens, warm }
--   p<handler>                      its place among the handlers; see jobs/lua/offers.lua
--   m<group>                        the handlers in that group
-- `by` is the table of the config that the figures come from.

local Call = require('store/lua/call')
local Db = require('store/lua/db')
local Phases = require('store/lua/phases')
local Policy = require('fleet/lua/policy')

local Limits = {}

local CEILINGS = { limit = '.concurrency_limit', budget = '.cost_budget', max_waiting = '.max_waiting' }
local RATES = { rate = '.rate_limit', token_rate = '.token_rate' }

local function tighten(limits, entry)
  for key, setting in pairs(CEILINGS) do
    if entry[key] and entry[key] < (limits[key] or Call.NEVER) then
      limits[key], limits[key .. '_by'] = entry[key], entry.by .. setting
    end
  end
  for key, setting in pairs(RATES) do
    if entry[key] then
      table.insert(limits.rates, { of = key, max = entry[key][1], window = entry[key][2], by = entry.by .. setting })
    end
  end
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

-- `key` is JSON: texts_in for each policy, and then the handler whose own limit is left out. All the tenants under one
-- pattern have the same key, and so share their limits.
local tightest = Policy.derive(function(key)
  local limits, parts = { rates = {}, era = Policy.era() }, cjson.decode(key)
  local replaced = table.remove(parts)
  for _, part in ipairs(parts) do
    tighten(limits, part[1])
    for _, cap in ipairs(part[2]) do
      if cap.handler ~= replaced then tighten(limits, cap) end
    end
  end
  limits.has_rates = limits.rates[1] ~= nil
  limits.any = limits.limit or limits.budget or limits.has_rates
  return limits
end)

local function look_up(id, replaced)
  local key, policies = '[', Policy.in_force()
  for i = 1, #policies do key = key .. texts_in(policies[i], id) end
  return tightest(key .. (replaced and cjson.encode(replaced) or 'false') .. ']')
end

local for_step = Policy.derive(function(key) return look_up(string.match(key, '(.*)\t(.*)')) end)

local era

local function note_policies() era = Policy.era() end

Phases.begin.add(note_policies)

-- For when the policies change within a call.
Limits.refresh = note_policies

-- Returns { limit, budget, max_waiting }, each with its setting under KEY_by, and `rates`: { of, max, window, by }.
-- `any` is set if one of them can hold a job back.
-- With a route, the limits for that route's jobs: a step's concurrency_limit takes the place of its handler's.
function Limits.of(account, route)
  if route and route.step_limit then return for_step(account.id .. '\t' .. route.handler) end
  local limits = account.limits
  if not limits or limits.era ~= era then
    limits = look_up(account.id)
    account.limits = limits
  end
  return limits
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
