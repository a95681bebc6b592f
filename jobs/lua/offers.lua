-- What a claimant offers for each handler. jobs/offers.hpp declares the keys `policy`, `usual`, `offers` and `without`.

local Limits = require('budgets/lua/limits')
local Policy = require('fleet/lua/policy')

local Offers = {}

local NONE = {}

-- Gives the claimant `offer(handler)`, which returns nothing, or its offer and its definition of the handler.
-- Returns whether the claimant's policy is in force. If not, a reload has replaced its charges, and it offers nothing.
function Offers.open(claimant)
  local named, usual, policy, without = claimant.offers or NONE, claimant.usual, claimant.policy, NONE
  for i, handler in ipairs(claimant.without or NONE) do
    without = i == 1 and {} or without
    without[handler] = true
  end
  function claimant.offer(handler)
    local offer = named[handler] or not without[handler] and usual
    local definition = offer and Limits.definition(policy, handler)
    if definition then return offer, definition end
  end
  return Policy.is_in_force(policy)
end

-- Nil unless the handler is warm and the worker has no ready process of it: then the slots of those that boot.
function Offers.booting(offer, definition) return definition.warm and offer.booting or nil end

return Offers
