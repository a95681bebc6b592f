#include "cli/session.hpp"

#include <utility>

#include "budgets/policy.hpp"
#include "cli/settings.hpp"

namespace queue {
namespace {

void offer_policy(Client& client, const Policy& policy) {
  if (client.call("queue_policy_offer", {policy.digest}).at(0) != "missing") return;
  for (const auto& piece : policy.pieces) client.call("queue_policy_put", piece);
  client.call("queue_policy_offer", {policy.digest});
}

}  // namespace

StoreSession::StoreSession(Config selected) : config(std::move(selected)), client(config.redis) {
  if (!config.path.empty()) offer_policy(client, policy_of(config));
  client.catch_up();
}

StoreSession::StoreSession(const Arguments& arguments) : StoreSession(selected_config_with_store(arguments)) {}

}  // namespace queue
