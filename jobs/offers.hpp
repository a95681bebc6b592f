// Which handlers and queues a worker or a supervisor asks the store about. The other side is jobs/lua/offers.lua.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/by_name.hpp"
#include "core/typed_json.hpp"

namespace queue {

/// How many jobs of one handler a worker wants. A survey leaves the counts at 0.
struct Offer {
  int slots = 0;   ///< how many jobs can start now; 0 if the host lacks the memory
  int take = 0;    ///< how many to take, counting those that would start within moments
  int urgent = 0;  ///< how many can start now if their priority is above that of the job that the host keeps room for
  /// Given if the worker has no ready process of the handler: the slots of those that boot on its host. The store
  /// ignores it for an exec handler, so that one offer can stand for handlers of both modes.
  std::optional<int> booting;
  /// How many jobs with sizes of their own can start now, if fewer of the others can. `Claimant::room` bounds them.
  std::optional<int> sized;
  /// The host lacks what the handler declares, so only jobs that declare their own size are wanted.
  bool sized_only = false;

  bool operator==(const Offer&) const = default;
};
BOOST_DESCRIBE_STRUCT(Offer, (), (slots, take, urgent, booting, sized, sized_only))

/// A host's memory for jobs that have sizes of their own or large payloads. Each is nothing if it has no bound.
struct Room {
  std::optional<Bytes> free;      ///< for the sum of the sizes that can start now
  std::optional<Bytes> urgent;    ///< the same, for jobs that outrank the one that the host keeps room for
  std::optional<Bytes> most;      ///< the largest size that could ever start
  std::optional<Bytes> payloads;  ///< for the sum of the payloads that a claim brings
};
BOOST_DESCRIBE_STRUCT(Room, (), (free, urgent, most, payloads))

struct Claimant {
  /// The digest of the policy that defines the handlers. Nothing is offered while that policy is not in force.
  std::string policy;
  std::optional<Offer> usual;  ///< for each handler of the policy that the keys below say nothing of
  ByName<Offer> offers;
  std::vector<std::string> without;  ///< not offered, although there is a `usual`
  /// Where there would be too many names: a character for each handler, by its place in the policy. It is `A` for the
  /// first of the `choices`, `B` for the second and so on, or else `.`.
  std::string chosen;
  std::vector<Offer> choices;
  std::optional<std::vector<std::string>> queues;  ///< else all, in turn
  std::optional<Room> room;                        ///< without it, a claim is given no such job

  static constexpr std::array json_rules{
      JsonRule{.member = "offers", .absent_if_empty = true}, JsonRule{.member = "without", .absent_if_empty = true},
      JsonRule{.member = "chosen", .absent_if_empty = true}, JsonRule{.member = "choices", .absent_if_empty = true}};
};
BOOST_DESCRIBE_STRUCT(Claimant, (), (policy, usual, offers, without, chosen, choices, queues, room))

/// Handlers that get the same offer, or none. A handler's place is its rank by name among those of the policy.
struct OfferGroup {
  std::optional<Offer> offer;
  std::span<const std::size_t> places;
};

/// Describes the `groups`, which have each handler of `names` once, in a way that is cheap for the store to read.
void set_offers(Claimant& claimant, std::span<const std::string_view> names, std::span<const OfferGroup> groups);

}  // namespace queue
