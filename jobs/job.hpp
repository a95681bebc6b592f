// A job that a worker has claimed, and the ways that its attempt can end.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/outcome_kind.hpp"
#include "core/units.hpp"

namespace queue {

/// An id starts with its stamp, which no other job has.
inline constexpr std::size_t stamp_length = 13;

/// What the jobs of one lane in one claim have in common.
struct Batch {
  std::string queue;
  std::string handler;
  std::string group;     ///< the jobs' own, else their handler's, else empty
  std::string tag;       ///< the end of their ids
  bool limited = false;  ///< they hold a concurrency limit or a cost budget
  Instant claimed;
  Duration store_time{};  ///< of the claim, since 1970 by the store's clock
};

/// What a suspect must have to itself.
enum class Solo : std::uint8_t { no, process, host };

struct Job {
  std::string id;
  std::string payload;
  std::shared_ptr<const Batch> batch;
  Duration waited{};  ///< from when it was due until its claim
  int attempt = 1;
  int put_offs = 0;
  Duration put_off_for{};  ///< from its first put-off until its claim
  Solo solo = Solo::no;
  std::optional<Bytes> memory;   ///< its own size, by which it is admitted
  bool memory_is_seen = false;   ///< `memory` is what an earlier start reached, and not what the push declared
  bool declares_memory = false;  ///< so its handler learns no size from it, whatever it has reached
  bool payload_follows = false;  ///< it is large, and is the next part of the reply
  std::string run;               ///< of a workflow, with its step; else empty
  std::string step;
  std::string schedule;  ///< that fired it or its run, with the firing's time in RFC 3339; else empty
  std::string scheduled_at;
  std::string traceparent;  ///< or empty
  std::string job_class;    ///< of a framework's job; else empty
  bool is_discard = false;  ///< the framework is to clean up after a job that was cancelled, and not to run it
  bool is_item = false;     ///< of a for_each
  std::string state_name;   ///< if its payload lacks the run's state; see workflow/shared_states.hpp
  std::shared_ptr<const std::string> state;
};

/// From an entry of the store: a stamp, JobExtras unless the job is plain, a newline and the payload.
[[nodiscard]] Job job_from_entry(std::string entry, std::shared_ptr<const Batch> batch);

struct Outcome {
  OutcomeKind kind = OutcomeKind::succeeded;
  std::string text;  ///< the result of a success, else the cause
  std::optional<Duration> delay;
  std::optional<std::int64_t> tokens;
  std::optional<std::int64_t> result_bytes;  ///< what a success adds to its workflow run
  std::optional<Bytes> reached;              ///< the job was ended for memory, and its next start needs this much
  bool pause = false;
  bool solo = false;     ///< the job's next attempt must have a process to itself
  bool handled = false;  ///< a framework has dealt with this failure, so it is the job's last
  /// The end of the job's error, which stays out of the log because it may quote a payload or a result.
  std::string unlogged;
};

}  // namespace queue
