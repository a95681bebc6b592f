#include "budgets/run_time_limits.hpp"

#include <utility>

namespace queue {

AccountLimits edit_limits(Client& client, Parts words) {
  return decode_json<AccountLimits>(client.call_once_replicated("edit_limits", std::move(words)).at(0));
}

AllRunTimeLimits list_limits(Client& client) {
  AllRunTimeLimits all;
  std::string cursor;
  do {
    const Parts reply = client.call("list_limits", {cursor});
    cursor = reply.at(0);
    for (std::size_t at = 1; at + 1 < reply.size(); at += 2) {
      auto& accounts = reply[at].starts_with('q') ? all.queues : all.groups;
      accounts[reply[at].substr(1)] = decode_json<RunTimeLimits>(reply[at + 1]);
    }
  } while (!cursor.empty());
  return all;
}

ByName<std::int64_t> withdrawn_plans(Client& client) {
  ByName<std::int64_t> plans;
  const Parts reply = client.call("withdrawn_plans");
  for (std::size_t at = 0; at + 1 < reply.size(); at += 2) plans[reply[at]] = std::stoll(reply[at + 1]);
  return plans;
}

}  // namespace queue
