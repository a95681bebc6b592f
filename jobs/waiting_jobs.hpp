// The waiting jobs of the fleet, counted by what they wait for, as jobs/lua/backlog.lua reports them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jobs/explain.hpp"
#include "jobs/status.hpp"

namespace queue {

/// One account that holds waiting jobs back.
struct Blocker {
  Obstacle obstacle;
  std::int64_t jobs = 0;  ///< that were seen: all of them, unless the count is an estimate
};
BOOST_DESCRIBE_STRUCT(Blocker, (), (obstacle, jobs))

/// In the reply of `backlog` each of these is followed by the WaitFacts of its oldest job.
struct WaitingCount {
  std::int64_t jobs = 0;
  bool is_estimate = false;
  std::chrono::milliseconds waited{};  ///< by the oldest job
  double arrivals = 0;                 ///< a second, lately; 0 after a single burst
  double accounts = 1;                 ///< how many groups the jobs are spread over, each with a limit of its own
  std::size_t parts = 0;               ///< of the reply, that hold the facts

  std::vector<Blocker> blockers;  ///< the few of those accounts that hold the most

  static constexpr std::array json_rules{JsonRule{"waited", "waited_ms"}};
};
BOOST_DESCRIBE_STRUCT(WaitingCount, (), (jobs, is_estimate, waited, arrivals, accounts, parts, blockers))

/// The jobs of one queue and handler that wait for the same thing.
struct WaitingJobs : WaitingCount {
  std::string queue;
  std::string handler;
  Explanation why;          ///< of the oldest job
  bool is_suspect = false;  ///< the oldest job, which more workers would then not help

  // When a limit is in the way:
  std::string setting;     ///< as in the config, such as groups.openai.cost_budget
  std::int64_t max = 0;    ///< the setting's value
  Duration window{};       ///< of a rate
  std::int64_t needs = 1;  ///< how much of `max` one job takes
};

/// Covers the 32 queues with the most waiting jobs. The largest count comes first.
[[nodiscard]] std::vector<WaitingJobs> count_waiting_jobs(Client& client, const std::vector<QueueStatus>& queues);

[[nodiscard]] JsonObject to_json(const WaitingJobs& waiting);

}  // namespace queue
