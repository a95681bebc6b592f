// A policy is the part of a config that holds across the fleet. The store keeps it as a hash named by its digest.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

class Client;

/// Each value is JSON.
using PolicyFields = std::map<std::string, std::string>;

struct Policy {
  /// Uploading a policy is one call of this function for each piece. Every call is safe to repeat.
  static constexpr std::string_view put_function = "policy_put";

  std::string digest;
  /// The arguments of each call; small, so that a large config never blocks Redis.
  std::vector<std::vector<std::string>> pieces;
};

[[nodiscard]] std::string digest_of_fields(const PolicyFields& fields);
[[nodiscard]] Policy make_policy(PolicyFields fields);

/// For when a function of the store has answered that it lacks the policy.
void upload_policy(Client& client, const Policy& policy);

/// Puts the policy in force, unless a supervisor has published one.
void offer_policy(Client& client, const Policy& policy);

}  // namespace queue
