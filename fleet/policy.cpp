#include "fleet/policy.hpp"

#include <utility>

#include "core/digest.hpp"
#include "store/client.hpp"

namespace queue {
namespace {

constexpr std::size_t fields_a_piece = 1000;

}  // namespace

std::string digest_of_fields(const PolicyFields& fields) {
  std::string all;
  for (const auto& [field, value] : fields) all.append(field).append("\n").append(value).append("\n");
  return digest_of(all);
}

Policy make_policy(PolicyFields fields) {
  Policy policy{.digest = digest_of_fields(fields)};
  for (auto& [field, value] : fields) {
    if (policy.pieces.empty() || policy.pieces.back().size() > 2 * fields_a_piece)
      policy.pieces.push_back({policy.digest});
    policy.pieces.back().push_back(field);
    policy.pieces.back().push_back(std::move(value));
  }
  return policy;
}

void upload_policy(Client& client, const Policy& policy) {
  for (const auto& piece : policy.pieces) client.call(Policy::put_function, piece);
}

void offer_policy(Client& client, const Policy& policy) {
  if (client.call("policy_offer", {policy.digest}).at(0) != "missing") return;
  upload_policy(client, policy);
  client.call("policy_offer", {policy.digest});
}

}  // namespace queue
