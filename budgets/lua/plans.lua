-- Plans: named sets of limits, which a policy has under l<plan>, and which accounts are put on at run time.
-- The hash `plans` counts the accounts on each. `last_plans` has the last entry of one that no policy has any more.

local Db = require('store/lua/db')
local Policy = require('fleet/lua/policy')

local Plans = {}

local function field_of(plan) return 'l' .. plan end

function Plans.exists(plan) return Policy.values(field_of(plan))[1] ~= nil end

-- The plan's entries as that policy sees it. One that lacks the plan, as in a rolling deploy, goes by the others.
function Plans.entries(plan, policy)
  local own = policy and Policy.read(policy.digest, field_of(plan))
  local entries = own and { own } or Policy.values(field_of(plan))
  return entries[1] and entries or { cjson.decode(Db.read('HGET', 'last_plans', plan) or '{}') }
end

function Plans.count_accounts(plan, count)
  local accounts = (Db.read('HGET', 'plans', plan) or 0) + count
  if accounts > 0 then return Db.write('HSET', 'plans', plan, string.format('%d', accounts)) end
  Db.write('HDEL', 'plans', plan)
  Db.write('HDEL', 'last_plans', plan)
end

local PLANS_A_READ = 1000

-- Those of the plans that the policy has, each with its text; and a list of the others.
local function split_by(policy, plans)
  local texts, others = {}, {}
  for first = 1, #plans, PLANS_A_READ do
    local fields = {}
    for i = first, math.min(#plans, first + PLANS_A_READ - 1) do fields[#fields + 1] = field_of(plans[i]) end
    for i, text in ipairs(Db.read('HMGET', 'policy:' .. policy.digest, unpack(fields))) do
      if text then texts[plans[first + i - 1]] = text else others[#others + 1] = plans[first + i - 1] end
    end
  end
  return texts, others
end

-- The plans that have accounts, and that no policy in force has.
function Plans.withdrawn()
  local plans = Db.read('HKEYS', 'plans')
  for _, policy in ipairs(Policy.in_force()) do plans = select(2, split_by(policy, plans)) end
  return plans
end

-- How many, as text.
function Plans.accounts_on(plan) return Db.read('HGET', 'plans', plan) end

-- Keeps the entries of the plans in use that have just gone. `before` is the policies that were in force.
function Plans.keep_withdrawn(before)
  local withdrawn = Plans.withdrawn()
  for _, policy in ipairs(before) do
    for plan, text in pairs((split_by(policy, withdrawn))) do Db.write('HSET', 'last_plans', plan, text) end
  end
end

return Plans
