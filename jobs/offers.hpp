// Which handlers and queues a worker or a supervisor asks the store about. The other side is jobs/lua/offers.lua.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/describe.hpp>

#include "core/by_name.hpp"

namespace queue {

/// How many jobs of one handler a worker wants. A survey leaves the counts at 0.
struct Offer {
  int slots = 0;   ///< how many jobs can start now; 0 if the host lacks the memory
  int take = 0;    ///< how many to take, counting those that would start within moments
  int urgent = 0;  ///< how many can start now if their priority is above that of the job that the host keeps room for
  /// Given if the worker has no ready process of the handler: the slots of those that boot on its host. The store
  /// ignores it for an exec handler, so that one offer can stand for handlers of both modes.
  std::optional<int> booting;

  bool operator==(const Offer&) const = default;
};
BOOST_DESCRIBE_STRUCT(Offer, (), (slots, take, urgent, booting))

struct Claimant {
  /// The digest of the policy that defines the handlers. Nothing is offered while that policy is not in force.
  std::string policy;
  std::optional<Offer> usual;  ///< for each handler of the policy that is not named below
  ByName<Offer> offers;
  std::vector<std::string> without;                ///< not offered, although there is a `usual`
  std::optional<std::vector<std::string>> queues;  ///< else all, in turn
};
BOOST_DESCRIBE_STRUCT(Claimant, (), (policy, usual, offers, without, queues))

struct HandlerOffer {
  std::string_view handler;
  std::optional<Offer> offer;
};

/// Describes `all`, which has each handler of the policy, by naming as few of them as it can.
void set_offers(Claimant& claimant, const std::vector<HandlerOffer>& all);

}  // namespace queue
