// The part of a config that holds across the fleet, in the form that budgets/lua/policy.lua reads.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace queue {

struct Policy {
  std::string digest;
  /// The arguments of each call of queue_policy_put; small, so that a large config never blocks Redis.
  std::vector<std::vector<std::string>> pieces;
};

[[nodiscard]] Policy policy_of(const Config& config);

}  // namespace queue
