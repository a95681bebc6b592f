// A job as users see it; jobs/lua/view.lua writes it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/typed_json.hpp"

namespace queue {

inline constexpr std::size_t job_id_bytes = 28;

/// In the order in which a job passes through them.
inline constexpr std::array<std::string_view, 7> job_states{"waiting", "delayed", "running",  "succeeded",
                                                            "failed",  "dead",    "cancelled"};

/// One that has ended, from its claim until the store had its outcome.
struct AttemptView {
  std::string outcome;               ///< the name of an OutcomeKind
  std::optional<std::string> error;  ///< or the cause of an interruption
  std::optional<std::string> host;
  std::int64_t started_at_ms = 0;
  std::int64_t ended_at_ms = 0;
  bool operator==(const AttemptView&) const = default;
};
BOOST_DESCRIBE_STRUCT(AttemptView, (), (outcome, error, host, started_at_ms, ended_at_ms))

struct JobView {
  std::string id;
  std::string handler;
  std::string queue;
  std::string state;
  std::int64_t attempts = 0;
  std::int64_t interruptions = 0;
  std::optional<std::string> error;
  std::optional<std::string> group;
  std::optional<std::string> concurrency_group;
  std::int64_t priority = 0;
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  std::optional<Bytes> memory_bytes;
  std::optional<Bytes> reached_bytes;  ///< it was ended for memory, and its next start is admitted by this
  std::optional<std::string> unique;
  std::optional<std::int64_t> at_ms;
  std::optional<std::int64_t> expires_at_ms;
  std::optional<std::string> debounce;
  std::optional<std::int64_t> max_delay_ms;
  std::optional<std::string> order;
  std::optional<std::string> run;  ///< of a workflow, with its step
  std::optional<std::string> step;
  std::optional<std::string> schedule;  ///< that fired it or its run, with the firing's time
  std::optional<std::int64_t> scheduled_at_ms;
  std::int64_t pushed_at_ms = 0;
  std::optional<std::int64_t> ended_at_ms;
  std::optional<std::int64_t> due_in_ms;  ///< of a delayed job that was looked up by its id
  std::optional<std::string> traceparent;
  std::optional<std::string> host;  ///< of a running job, like the next two
  std::optional<std::int64_t> started_at_ms;
  std::optional<std::string> progress;   ///< JSON text
  std::optional<std::string> job_class;  ///< of a framework's job
  bool discard = false;                  ///< see Job::is_discard
  std::vector<AttemptView> history;      ///< the first and the last ten, of a job that was looked up by its id

  static constexpr std::array json_rules{JsonRule{.member = "history", .absent_if_empty = true},
                                         JsonRule{.member = "job_class", .key = "class"}};
};
BOOST_DESCRIBE_STRUCT(JobView, (),
                      (id, handler, queue, state, attempts, interruptions, error, group, concurrency_group, priority,
                       limit, cost, tokens, memory_bytes, reached_bytes, unique, at_ms, expires_at_ms, debounce,
                       max_delay_ms, order, run, step, schedule, scheduled_at_ms, pushed_at_ms, ended_at_ms, due_in_ms,
                       traceparent, host, started_at_ms, progress, job_class, discard, history))

struct JobDetails {
  JobView view;
  std::string payload;
  std::optional<std::string> result;  ///< if it succeeded
};

[[nodiscard]] JobView parse_job_view(std::string_view json);

/// As in `queue jobs --json`.
[[nodiscard]] JsonObject to_json(const JobView& job);
/// The same with its `history`.
[[nodiscard]] JsonObject to_json_with_history(const JobView& job);
/// As in `queue job --json`.
[[nodiscard]] JsonObject to_json(const JobDetails& job);

/// Adds the bytes under `key`. If they are not UTF-8, `key` is null and `key`_base64 has them.
void add_users_bytes(JsonObject& json, std::string_view key, std::optional<std::string_view> bytes);

}  // namespace queue
