#include "cli/session.hpp"

#include <utility>

#include "cli/settings.hpp"
#include "schedules/policy.hpp"

namespace queue {

CommandSession::CommandSession(Config selected) : config(std::move(selected)), client(config.redis) {
  refuse_new_store_in_release(config);
  if (!config.path.empty()) offer_policy(client, policy_of(config));
  client.catch_up();
}

CommandSession::CommandSession(const Arguments& arguments) : CommandSession(selected_config_with_store(arguments)) {}

}  // namespace queue
