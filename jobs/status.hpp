// What the whole fleet is doing, as jobs/lua/status.lua reports it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admission/profile.hpp"
#include "core/typed_json.hpp"
#include "fleet/report.hpp"
#include "store/client.hpp"

namespace queue {

struct RateUse {
  std::int64_t used = 0;
  std::int64_t max = 0;
  std::chrono::milliseconds window{};

  static constexpr std::array json_rules{JsonRule{"max", "most"}, JsonRule{"window", "window_ms"}};
};
BOOST_DESCRIBE_STRUCT(RateUse, (), (used, max, window))

/// What a queue, a group or a handler has in use, and its limits.
struct AccountStatus {
  std::string name;
  std::int64_t waiting = 0;
  std::int64_t running = 0;
  std::int64_t cost_units = 0;
  std::optional<std::int64_t> concurrency_limit;
  std::optional<std::int64_t> cost_budget;
  std::optional<RateUse> rate_limit;
  std::optional<RateUse> token_rate;
  bool paused = false;
  std::optional<std::int64_t> resumes_in_ms;
  std::optional<std::string> plan;
  std::optional<std::int64_t> weight;
  ByName<std::string> sources;  ///< where each limit comes from, by its key
};
BOOST_DESCRIBE_STRUCT(AccountStatus, (),
                      (name, waiting, running, concurrency_limit, cost_units, cost_budget, rate_limit, token_rate,
                       paused, resumes_in_ms, plan, weight, sources))

struct QueueStatus : AccountStatus {
  std::int64_t delayed = 0;
  std::int64_t claimable = 0;
  std::optional<std::int64_t> max_waiting;
  std::optional<std::int64_t> next_waited_ms;  ///< by the job whose turn it is
  std::optional<std::int64_t> oldest_waited_ms;
};
BOOST_DESCRIBE_STRUCT(QueueStatus, (AccountStatus), (claimable, delayed, max_waiting, next_waited_ms, oldest_waited_ms))

/// A part of the reply of `status_handlers`.
struct HandlerAccount : AccountStatus {
  std::optional<std::string> profile;  ///< JSON, once the handler has been measured
};
BOOST_DESCRIBE_STRUCT(HandlerAccount, (AccountStatus), (profile))

struct HandlerStatus : AccountStatus {
  Profile profile;
};

struct SupervisorStatus : SupervisorReport {
  std::int64_t silent_ms = 0;  ///< since its last heartbeat
};

/// The first part of the reply of `status`.
struct FleetTotals {
  ByName<std::int64_t> jobs;       ///< by state
  ByName<std::int64_t> deferrals;  ///< all ever, by the name of a WaitReason
  bool supervisors_disagree = false;
  Bytes dead_bytes;
  std::int64_t dead_steps = 0;      ///< the dead jobs that only their runs can retry
  std::optional<Bytes> max_memory;  ///< Redis's maxmemory

  static constexpr std::array json_rules{JsonRule{"supervisors_disagree", "disagree"},
                                         JsonRule{.member = "dead_bytes", .may_be_absent = true},
                                         JsonRule{.member = "dead_steps", .may_be_absent = true}};
};
BOOST_DESCRIBE_STRUCT(FleetTotals, (), (jobs, deferrals, supervisors_disagree, dead_bytes, dead_steps, max_memory))

struct FleetStatus : FleetTotals {
  std::vector<SupervisorStatus> supervisors;
  std::vector<QueueStatus> queues;    ///< by name
  std::vector<AccountStatus> groups;  ///< the busiest first
  std::vector<HandlerStatus> handlers;
};

/// With `group`, that group stands in place of the 100 busiest. It stops reading queues once it has `max_queues`.
[[nodiscard]] FleetStatus fleet_status(Client& client, const std::optional<std::string>& group = std::nullopt,
                                       std::size_t max_queues = SIZE_MAX);

[[nodiscard]] std::vector<AccountStatus> group_statuses(Client& client, const std::vector<std::string>& names);

/// As in `queue status --json`.
[[nodiscard]] JsonObject to_json(const FleetStatus& status);

}  // namespace queue
