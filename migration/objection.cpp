#include "migration/objection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"
#include "migration/old_calls.hpp"

namespace queue {
namespace {

std::string describe_namespace(const std::string& key) {
  return fmt::format("the namespace \"{}\"", printable(key.substr(1, key.size() - 2)));
}

/// A listener on the channel of `own` may be of any database, and is taken for its own if it has data there.
bool has_own_pool(const PoolSightings& found, const NamespacePlace& own) {
  if (found.leased.contains(own)) return true;
  const bool is_leased_elsewhere =
      std::ranges::any_of(found.leased, [&](const NamespacePlace& place) { return place.key == own.key; });
  return found.listening.contains(own.key) && !is_leased_elsewhere &&
         (found.stored.contains(own) || found.stored.empty());
}

std::vector<std::string> others_in_the_way(const PoolSightings& found, const NamespacePlace& own) {
  std::vector<std::string> others;
  std::set<std::string> unplaced = found.listening;
  if (has_own_pool(found, own)) unplaced.erase(own.key);
  for (const NamespacePlace& place : found.leased) {
    if (place == own) continue;
    unplaced.erase(place.key);
    others.push_back(fmt::format("{} of database {}", describe_namespace(place.key), place.database));
  }
  for (const std::string& key : unplaced) {
    others.push_back(describe_namespace(key) + (key == own.key ? " of another database" : ""));
  }
  return others;
}

std::optional<StoreRefusal> refusal_to_load(const PoolSightings& found, const NamespacePlace& own, bool has_library) {
  if (const auto& refusal = found.channels_refusal; refusal && has_library) {
    if (refusal->fault == StoreFault::unreachable) return refusal;
    return StoreRefusal{
        StoreFault::denied,
        fmt::format("it has the functions of release 0.1.0, and only PUBSUB CHANNELS can show that no pool still needs "
                    "them; allow this user +pubsub|channels. Nothing was changed. It said {}",
                    refusal->cause)};
  }
  if (const auto others = others_in_the_way(found, own); !others.empty()) {
    return StoreRefusal{
        StoreFault::unfit,
        fmt::format("release 0.1.0 has a pool in {}, which needs the functions that this release would replace. Stop "
                    "the pools there first; one that was lost counts until its lease ends. Nothing was changed",
                    fmt::join(others, ", and in "))};
  }
  if (!has_own_pool(found, own)) return std::nullopt;
  return StoreRefusal{StoreFault::awaits_upgrade,
                      fmt::format("release 0.1.0 still has a pool in {}. This release takes over once the last of "
                                  "those has stopped; until then, use the program of 0.1.0 for this",
                                  describe_namespace(own.key))};
}

}  // namespace

std::optional<Objection> objection_to_load(const PoolSightings& found, const NamespacePlace& own, bool has_library) {
  const auto refusal = refusal_to_load(found, own, has_library);
  if (!refusal) return std::nullopt;
  // Producers and handlers may have this program before the last pool of their namespace does.
  return Objection{*refusal, has_library && has_own_pool(found, own) ? as_old_call : nullptr};
}

}  // namespace queue
