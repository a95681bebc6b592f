-- What a claimant offers for each handler. jobs/offers.hpp declares the keys `policy`, `usual`, `offers` and `without`.

local Policy = require('fleet/lua/policy')

local Offers = {}

local definition_at = Policy.derive(function(key)
  local digest, field = string.match(key, '^([^\t]*)\t(.*)')
  return Policy.read(digest, field) or false
end)

-- Replaces `claimant.offers` with a table that gives, for any handler, nothing or its definition and its offer in one:
-- { group, cost, tokens, slots, take, urgent, booting }. It is filled as it is read, so it cannot be listed.
-- Returns whether the claimant's policy is in force. If not, a reload has replaced its charges, and it offers nothing.
function Offers.expand(claimant)
  local named, without, usual = claimant.offers or {}, {}, claimant.usual
  claimant.offers = {}
  if not Policy.is_in_force(claimant.policy) then return false end
  for _, handler in ipairs(claimant.without or {}) do without[handler] = true end
  setmetatable(claimant.offers, { __index = function(offers, handler)
    local offer = named[handler] or not without[handler] and usual
    local definition = offer and definition_at(claimant.policy .. '\td' .. handler)
    if not definition then return nil end
    offers[handler] = { group = definition.group, cost = definition.cost, tokens = definition.tokens,
      slots = offer.slots, take = offer.take, urgent = offer.urgent,
      booting = definition.warm and offer.booting or nil }
    return offers[handler]
  end })
  return true
end

return Offers
