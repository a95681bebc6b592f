// Finds the pools of release 0.1.0 on a server. They all call the one library `queue`, and break if it is replaced.
//
// Such a pool listens to the channel {namespace}:hints, which no later release does. One that is reconnecting or cut
// off listens to nothing, and shows only by its lease.
#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "redis/migration.hpp"

namespace queue {

struct NamespacePlace {
  int database = 0;
  std::string key;  ///< the namespace, in braces
  auto operator<=>(const NamespacePlace&) const = default;
};

struct PoolSightings {
  std::set<std::string> listening;  ///< namespaces, in braces; channels belong to no database
  std::set<NamespacePlace> leased;  ///< a lease has not run out, and its holder is not known to be dead
  std::set<NamespacePlace> stored;  ///< there is data in format 1
  bool some_lapsed = false;         ///< a lease has run out, perhaps only because Redis was out of reach
  std::optional<StoreRefusal> channels_refusal;
};

/// Looks at the channels, and at the leases of the visit's namespace in every database. If that shows no pool, and
/// `searches_keys`, it also looks for the leases of other namespaces, as far as the user's permissions let it.
void find_old_pools(const Visit& visit, bool searches_keys, std::function<void(PoolSightings)> on_found);

}  // namespace queue
