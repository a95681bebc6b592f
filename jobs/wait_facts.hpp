// What the store knows of a job's wait: the reply of `why`, from jobs/lua/why.lua. jobs/explain.hpp words it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/report.hpp"
#include "jobs/job_view.hpp"

namespace queue {

/// The setting of an account that keeps a job from starting. The store picks which of several to report.
struct Obstacle {
  enum class Setting : std::uint8_t { paused, limit, budget, rate, token_rate };
  BOOST_DESCRIBE_NESTED_ENUM(Setting, paused, limit, budget, rate, token_rate)

  std::string kind;  ///< "oversized" if the job needs more than the whole of the setting
  Setting setting = Setting::paused;
  std::string account;  ///< "q" for a queue, "g" for a group or "h" for a handler
  std::string name;     ///< of the account
  std::optional<std::chrono::milliseconds> opens_in;

  // A pause has none of the rest.
  std::string by;  ///< as in the config, such as groups.openai.cost_budget
  std::int64_t used = 0;
  std::int64_t max = 0;
  std::int64_t needs = 0;     ///< the job's cost units or tokens
  std::int64_t reserved = 0;  ///< for jobs that go first
  std::chrono::milliseconds window{};
  bool paced = false;  ///< the rate's window has room, but its starts are being spread

  static constexpr std::array json_rules{JsonRule{"opens_in", "opens_in_ms"},
                                         JsonRule{.member = "by", .may_be_absent = true},
                                         JsonRule{.member = "used", .may_be_absent = true},
                                         JsonRule{.member = "max", .may_be_absent = true},
                                         JsonRule{.member = "needs", .may_be_absent = true},
                                         JsonRule{.member = "reserved", .may_be_absent = true},
                                         JsonRule{.member = "window", .key = "window_ms", .may_be_absent = true}};
};
BOOST_DESCRIBE_STRUCT(Obstacle, (),
                      (kind, setting, account, name, opens_in, by, used, max, needs, reserved, window, paced))

/// What a job waits behind in the sequence of its order or debounce key.
struct JobsAhead {
  std::int64_t count = 0;
  std::string first;  ///< the id of the job whose turn it is
  std::string state;  ///< of `first`, which is "cancelled" until the process of a cancelled job is gone
  std::string last;   ///< the id of the job right before this one
};
BOOST_DESCRIBE_STRUCT(JobsAhead, (), (count, first, state, last))

struct WaitFacts {
  JobView job;
  std::optional<std::int64_t> due_in_ms;
  std::optional<JobsAhead> ahead;
  std::optional<Obstacle> obstacle;

  // For a waiting job that has no obstacle:
  std::int64_t supervisors = 0;          ///< that are live
  std::optional<std::int64_t> suspects;  ///< the job waits aside for a host that runs fewer suspects than this
  bool alone = false;                    ///< the job must have a host to itself
  std::optional<Bytes> large_payload;    ///< its size, if it must be admitted as memory
  std::vector<SupervisorReport> pools;   ///< that have its handler and serve its queue; the reply's further parts
};
BOOST_DESCRIBE_STRUCT(WaitFacts, (), (job, due_in_ms, ahead, obstacle, supervisors, suspects, alone, large_payload))

[[nodiscard]] WaitFacts parse_wait_facts(std::span<const std::string> reply, UnknownKeys unknown = UnknownKeys::ignore);

}  // namespace queue
