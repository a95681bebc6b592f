-- What a change of policies does to the accounts.

local Accounts = require('budgets/lua/accounts')
local Limits = require('budgets/lua/limits')
local Plans = require('budgets/lua/plans')
local Policy = require('fleet/lua/policy')
local Window = require('budgets/lua/window')

local Regroup = {}

-- The name that the group had in the `old` policy, if it looks renamed: it had no handlers before, and its first
-- handler's old group has none now. A move to another provider looks the same, and is then only held back a little.
local function former_name(group, new, old)
  local handlers = Policy.read(new.digest, 'm' .. group)
  if not handlers or Policy.text(old.digest, 'm' .. group) then return nil end
  local former = (Policy.read(old.digest, 'd' .. handlers[1]) or {}).group
  return former and not Policy.text(new.digest, 'm' .. former) and former
end

-- A renamed group stands for the same provider, which has not forgotten the starts in the group's windows.
local function inherit_windows(account, new, before)
  for _, old in ipairs(before) do
    local former = former_name(account.name, new, old)
    local source = former and Accounts.get('g' .. former)
    if source and source.windows then return Window.copy(source, account) end
  end
end

-- `before` is the policies that were in force. Returns whether the policies themselves have changed, and whether one
-- puts its handlers in groups in a new way.
function Regroup.apply(before)
  local digests, groupings, policies = {}, {}, Policy.in_force()
  for _, policy in ipairs(before) do digests[policy.digest], groupings[policy.grouping] = true, true end
  local changed, regrouped = #before ~= #policies, false
  for _, policy in ipairs(policies) do
    changed, regrouped = changed or not digests[policy.digest], regrouped or not groupings[policy.grouping]
  end
  if changed then Plans.keep_withdrawn(before) end
  Limits.refresh()
  -- The groups that the configs name are looked at first, as the sweeps may have many tenants to get through.
  for _, policy in ipairs(changed and policies or {}) do
    for _, group in ipairs(Policy.read(policy.digest, 'header').groups) do
      local account = Accounts.get('g' .. group)
      local lacks_windows = Limits.of(account).rates[1] and not account.windows
      if lacks_windows and not groupings[policy.grouping] then inherit_windows(account, policy, before) end
      Accounts.open_up(account)
    end
  end
  return changed, regrouped
end

return Regroup
