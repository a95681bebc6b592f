-- The limits in force: those of every live supervisor at once, else the last that were published.
--
-- A policy is the hash `policy:DIGEST`, written by budgets/policy.cpp and never changed. Its fields hold JSON:
--   q<queue>, g<group>, w<prefix>   { by, limit, budget, rate = [n, ms], token_rate = [n, ms], max_waiting }
--   c<account>                      a list of { by, limit, handler }: its handlers' lowest concurrency_limits
--   d<handler>                      { group, cost, tokens }
--   m<group>                        the handlers in that group
--   f<workflow>, s<workflow>        its outline and its steps; see config/workflow_json.hpp
--   header                          { fields, prefix_lengths, keep_ms, keep_bytes }, what `queue status` lists, and
--                                   `grouping`, a digest of the m fields
-- The field `fleet` of `meta` lists the policies in force, each with its crews: { queues, without }, the queues that
-- a supervisor serves (all if absent) and the handlers that it cannot run.

local Policy = {}
local fleet

local function policy_key(digest) return prefix .. 'policy:' .. digest end

function Policy.read(digest, field)
  local text = redis.call('HGET', policy_key(digest), field)
  return text and cjson.decode(text) or nil
end

-- Every policy's value of a field.
function Policy.values(field)
  local values = {}
  for _, policy in ipairs(fleet.policies) do values[#values + 1] = Policy.read(policy.digest, field) end
  return values
end

-- One entry applies, whole: the exact name, else the longest prefix.
local function entry_for(policy, id)
  local entry = Policy.read(policy.digest, id)
  if entry or string.sub(id, 1, 1) ~= 'g' then return entry end
  for _, length in ipairs(policy.prefix_lengths) do
    entry = length < #id and Policy.read(policy.digest, 'w' .. string.sub(id, 2, length + 1))
    if entry then return entry end
  end
end

local CEILINGS = { limit = '.concurrency_limit', budget = '.cost_budget', max_waiting = '.max_waiting' }
local RATES = { rate = '.rate_limit', token_rate = '.token_rate' }

local function tighten(limits, entry)
  for key, setting in pairs(CEILINGS) do
    if entry[key] and entry[key] < (limits[key] or NEVER) then
      limits[key], limits[key .. '_by'] = entry[key], entry.by .. setting
    end
  end
  for key, setting in pairs(RATES) do
    if entry[key] then
      table.insert(limits.rates, { of = key, most = entry[key][1], window = entry[key][2], by = entry.by .. setting })
    end
  end
end

-- `key` is an account's id, and then perhaps a tab and the handler whose own limit is left out.
local function merged_limits(key)
  local limits, id, replaced = { rates = {} }, string.match(key, '^([^\t]*)\t?(.*)')
  for _, policy in ipairs(fleet.policies) do
    tighten(limits, entry_for(policy, id) or {})
    for _, cap in ipairs(Policy.read(policy.digest, 'c' .. id) or {}) do
      if cap.handler ~= replaced then tighten(limits, cap) end
    end
  end
  return limits
end

-- Policies are named by their content, so what is derived from the same list of them holds in any later call.
local fleet_from = Call.memo(function(packed)
  local described = packed ~= '' and cmsgpack.unpack(packed) or { policies = {} }
  described.limits = Call.memo(merged_limits)
  described.definitions = Call.memo(function(handler) return Policy.values('d' .. handler) end)
  for _, policy in ipairs(described.policies) do
    described.keep_ms = math.max(described.keep_ms or 0, policy.keep_ms)
    described.keep_bytes = math.max(described.keep_bytes or 0, policy.keep_bytes)
  end
  return described
end)

Call.on_begin(function(packed) fleet = fleet_from(packed or '') end)

-- { limit, budget, max_waiting }, each with its setting under KEY_by, and rates: { of, most, window, by }.
-- With a route, those for its jobs: a step's concurrency_limit takes the place of its handler's.
function Policy.limits(account_id, route)
  return fleet.limits(route and route.step_limit and account_id .. '\t' .. route.handler or account_id)
end

local UNKNOWN_HANDLER = { { cost = 0, tokens = 0 } }

-- A handler as each policy has it. One that nobody has asks for nothing beyond its jobs' own figures.
function Policy.definitions(handler)
  local definitions = fleet.definitions(handler)
  return definitions[1] and definitions or UNKNOWN_HANDLER
end

-- How long, and in how many bytes, succeeded and cancelled jobs are kept; nil before anything is published.
function Policy.retention() return fleet.keep_ms, fleet.keep_bytes end

function Policy.in_force() return fleet.policies, fleet.by_supervisor end

-- Whether a live supervisor would take a job on this route.
function Policy.served(route)
  for _, policy in ipairs(fleet.policies) do
    for _, crew in ipairs(policy.crews) do
      if (not crew.queues or crew.queues[route.queue]) and not crew.without[route.handler]
        and Policy.read(policy.digest, 'd' .. route.handler) then
        return true
      end
    end
  end
  return false
end

function Policy.is_complete(digest)
  local header = Policy.read(digest, 'header')
  return header and header.fields == redis.call('HLEN', policy_key(digest))
end

function Policy.is_in_force(digest)
  for _, policy in ipairs(fleet.policies) do
    if policy.digest == digest then return true end
  end
  return false
end

local function discard_unless_needed(digest)
  if not Policy.is_in_force(digest) and redis.call('HEXISTS', prefix .. 'pins', digest) == 0 then
    redis.call('UNLINK', policy_key(digest))
  end
end

-- A policy stays for as long as it has pins, so that a workflow run can keep its definition.
function Policy.pin(digest, count)
  if redis.call('HINCRBY', prefix .. 'pins', digest, count) > 0 then return end
  redis.call('HDEL', prefix .. 'pins', digest)
  discard_unless_needed(digest)
end

Timers.on('p', discard_unless_needed)

-- `crews` maps the digest of each complete policy to its list of crews. Returns whether anything changed.
function Policy.enforce(crews, by_supervisor)
  local policies, before = {}, fleet
  for digest, list in pairs(crews) do
    local header = Policy.read(digest, 'header')
    policies[#policies + 1] = { digest = digest, crews = list, prefix_lengths = header.prefix_lengths,
      keep_ms = header.keep_ms, keep_bytes = header.keep_bytes, grouping = header.grouping }
    Timers.clear('p', digest)
  end
  table.sort(policies, function(a, b) return a.digest < b.digest end)
  local packed = cmsgpack.pack({ policies = policies, by_supervisor = by_supervisor })
  redis.call('HSET', prefix .. 'meta', 'fleet', packed)
  fleet = fleet_from(packed)
  for _, policy in ipairs(before.policies) do discard_unless_needed(policy.digest) end
  return fleet ~= before
end

-- queue_policy_put DIGEST [FIELD VALUE]...
-- Stores a piece of a policy, which is dropped again if nobody puts it in force. A supervisor must be able to join a
-- full Redis in order to drain it.
Call.register('policy_put', 'drains', function(arguments)
  local digest = table.remove(arguments, 1)
  Call.each('HSET', policy_key(digest), arguments)
  Timers.set('p', digest, now + 600000)
  return {}
end)
