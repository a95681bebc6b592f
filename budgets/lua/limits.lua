-- The limits on each account, and the definitions of each handler, over all the policies in force.
-- budgets/policy.cpp writes these fields of a policy:
--   q<queue>, g<group>, w<prefix>   { by, limit, budget, rate = [n, ms], token_rate = [n, ms], max_waiting }
--   c<account>                      a list of { by, limit, handler }: its handlers' lowest concurrency_limits
--   d<handler>                      the handler's definition: { group, cost, tokens, warm }
--   m<group>                        the handlers in that group
-- `by` is the table of the config that the figures come from.

local Call = require('store/lua/call')
local Policy = require('fleet/lua/policy')

local Limits = {}

local CEILINGS = { limit = '.concurrency_limit', budget = '.cost_budget', max_waiting = '.max_waiting' }
local RATES = { rate = '.rate_limit', token_rate = '.token_rate' }

-- One entry of a policy applies to an account, whole: that of its exact name, else that of the longest prefix.
function Limits.entry(policy, id)
  local entry = Policy.read(policy.digest, id)
  if entry or string.sub(id, 1, 1) ~= 'g' then return entry end
  for _, length in ipairs(policy.prefix_lengths) do
    entry = length < #id and Policy.read(policy.digest, 'w' .. string.sub(id, 2, length + 1))
    if entry then return entry end
  end
end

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

-- `key` is an account's id, and then perhaps a tab and the handler whose own limit is left out.
local tightest = Policy.derive(function(key)
  local limits, id, replaced = { rates = {} }, string.match(key, '^([^\t]*)\t?(.*)')
  for _, policy in ipairs(Policy.in_force()) do
    tighten(limits, Limits.entry(policy, id) or {})
    for _, cap in ipairs(Policy.read(policy.digest, 'c' .. id) or {}) do
      if cap.handler ~= replaced then tighten(limits, cap) end
    end
  end
  limits.any = limits.limit or limits.budget or limits.rates[1]
  return limits
end)

-- Returns { limit, budget, max_waiting }, each with its setting under KEY_by, and `rates`: { of, max, window, by }.
-- `any` is set if one of them can hold a job back.
-- With a route, the limits for that route's jobs: a step's concurrency_limit takes the place of its handler's.
function Limits.of(account, route)
  if route and route.step_limit then return tightest(account.id .. '\t' .. route.handler) end
  local limits = account.limits
  if not limits then
    limits = tightest(account.id)
    account.limits = limits -- for this call; budgets/lua/accounts.lua drops it if the policies change
  end
  return limits
end

local definitions_of = Policy.derive(function(handler) return Policy.values('d' .. handler) end)

local UNKNOWN_HANDLER = { { cost = 0, tokens = 0 } }

-- The handler as each policy defines it. A handler that no policy has asks for nothing beyond its jobs' own figures.
function Limits.definitions(handler)
  local definitions = definitions_of(handler)
  return definitions[1] and definitions or UNKNOWN_HANDLER
end

-- Every group that a policy in force puts the handler in; more than one while a rolling deploy renames the group.
Limits.groups_of = Policy.derive(function(handler)
  local groups, seen = {}, {}
  for _, definition in ipairs(definitions_of(handler)) do
    local group = definition.group
    if group and not seen[group] then groups[#groups + 1], seen[group] = group, true end
  end
  return groups
end)

-- Every handler that a policy in force puts in the group.
Limits.handlers_in = Policy.derive(function(group)
  local all, seen = {}, {}
  for _, handlers in ipairs(Policy.values('m' .. group)) do
    for _, handler in ipairs(handlers) do
      if not seen[handler] then all[#all + 1], seen[handler] = handler, true end
    end
  end
  return all
end)

-- Whether a live supervisor would take a job on this route.
function Limits.is_served(route)
  for _, policy in ipairs(Policy.in_force()) do
    for _, pool in ipairs(policy.pools) do
      if (not pool.queues or pool.queues[route.queue]) and not pool.without[route.handler]
        and Policy.text(policy.digest, 'd' .. route.handler) then
        return true
      end
    end
  end
  return false
end

return Limits
