-- Where the jobs wait whose push names their provider. A provider that many tenants share is best tested once for all
-- of them, in a lane set of its own. But each tenant may have its own key, and a claim must not meet a set for each.
-- So only the few groups that a config lists get lane sets. Any other provider belongs to its lanes, which are parked
-- on it as on a job's own group. The limits are the same either way.

local Job = require('jobs/lua/job')
local Policy = require('fleet/lua/policy')

local Providers = {}

local listed_groups = Policy.derive(function()
  local groups = {}
  for _, header in ipairs(Policy.values('header')) do
    for _, group in ipairs(header.groups) do groups[group] = true end
  end
  return groups
end)

-- The route for jobs that were pushed to this one.
function Providers.route(route)
  return route.lanes_have_providers and listed_groups('')[route.provider_group] and Job.with_provider_in_set(route)
    or route
end

return Providers
