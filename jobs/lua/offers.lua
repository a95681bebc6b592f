-- What a claimant offers for each handler. jobs/offers.hpp declares its keys.

local Limits = require('budgets/lua/limits')
local Policy = require('fleet/lua/policy')

local Offers = {}

local NONE = {}
local BEFORE_FIRST_LETTER = 64

-- The handler's place in each policy in force, from 1.
local places_of = Policy.derive(function(handler)
  local places = {}
  for _, policy in ipairs(Policy.in_force()) do
    local place = Policy.text(policy.digest, 'p' .. handler)
    places[policy.digest] = place and place + 1 or nil
  end
  return places
end)

local function chosen_for(claimant, handler)
  local place = places_of(handler)[claimant.policy]
  return place and claimant.choices[string.byte(claimant.chosen, place) - BEFORE_FIRST_LETTER]
end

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
      or claimant.choices and chosen_for(claimant, handler)
    local definition = offer and Limits.definition(policy, handler)
    if definition then return offer, definition end
  end
  return Policy.is_in_force(policy)
end

-- Nil unless the handler is warm and the worker has no ready process of it: then the slots of those that boot.
function Offers.booting(offer, definition) return definition.warm and offer.booting or nil end

return Offers
