// From the way that an attempt ended to its outcome: pure decisions.
#pragma once

#include <optional>
#include <string>

#include "worker/runners/runner.hpp"

namespace queue {

/// How a handler's process ended.
struct ProcessEnd {
  Exit exit;
  Instant exited_at;
  TrackedProcess tracked;  ///< the last figures of the process
  Bytes kernels_peak;      ///< the most that one process of the tree held; zero if the kernel cannot tell
  std::string stdout_tail;
  std::string stderr_tail;
  bool output_outlived_it = false;  ///< at the exit, another process could still write to its stdout or stderr
  bool was_ended = false;           ///< it was sent TERM or KILL by its pool
  bool by_shutdown = false;         ///< it died of a TERM that went to every process of the service
};

/// The end of some output, at most `max_bytes` of it, starting at a whole character and without space around it.
[[nodiscard]] std::string_view last_words(std::string_view output, std::size_t max_bytes = SIZE_MAX);

/// Adds the ends of stderr and stdout to an error. Both must be the job's own.
[[nodiscard]] Outcome with_output(Outcome outcome, std::string_view stderr_tail, std::string_view stdout_tail);

[[nodiscard]] Outcome outcome_of_exit(const Exit& exit);
/// Nothing unless the process was killed for its memory.
[[nodiscard]] std::optional<Outcome> outcome_of_kill(const ProcessEnd& end);
/// That of the job's class, else its handler's.
[[nodiscard]] std::optional<Duration> timeout_of(const Job& job, const HandlerConfig& handler);
[[nodiscard]] Outcome outcome_of_stop(Stop why, std::optional<Duration> timeout = {});
/// Another attempt would do the same paid work for the same result, so the job is dead.
[[nodiscard]] Outcome outcome_of_oversized_result();

/// Counts a put-off or a failure against what the job has left, and gives it its delay and its next size. `chance`,
/// from 0 to 1, is the jitter of the default backoff.
[[nodiscard]] Outcome with_retry_policy(Outcome outcome, const Job& job, const HandlerConfig& handler, double chance);

}  // namespace queue
