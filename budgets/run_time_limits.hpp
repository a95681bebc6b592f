// The limits that an application sets while the fleet runs. The other side is jobs/lua/limit.lua, which checks them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/by_name.hpp"
#include "core/typed_json.hpp"
#include "store/client.hpp"

namespace queue {

/// What has been set for one queue or group.
struct RunTimeLimits {
  std::optional<std::string> plan;
  std::optional<std::int64_t> concurrency_limit;
  std::optional<std::int64_t> cost_budget;
  std::optional<std::string> rate_limit;
  std::optional<std::string> token_rate;
  std::optional<std::int64_t> max_waiting;
  std::optional<std::int64_t> weight;
};
BOOST_DESCRIBE_STRUCT(RunTimeLimits, (),
                      (plan, concurrency_limit, cost_budget, rate_limit, token_rate, max_waiting, weight))

struct LimitInForce {
  std::string key;
  std::string value;
  std::string source;  ///< a table of the config, or "queue limit"
};
BOOST_DESCRIBE_STRUCT(LimitInForce, (), (key, value, source))

struct AccountLimits {
  RunTimeLimits settings;
  std::vector<LimitInForce> in_force;
};
BOOST_DESCRIBE_STRUCT(AccountLimits, (), (settings, in_force))

struct AllRunTimeLimits {
  ByName<RunTimeLimits> queues;
  ByName<RunTimeLimits> groups;
};
BOOST_DESCRIBE_STRUCT(AllRunTimeLimits, (), (queues, groups))

/// `words` are the arguments of FCALL queue_limit. Returns the limits as they are afterwards.
AccountLimits edit_limits(Client& client, Parts words);

[[nodiscard]] AllRunTimeLimits list_limits(Client& client);

/// For each plan that has left the config while in use, how many groups and queues are on it.
[[nodiscard]] ByName<std::int64_t> withdrawn_plans(Client& client);

}  // namespace queue
