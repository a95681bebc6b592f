#include "worker/runners/outcomes.hpp"

#include <sysexits.h>

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "admission/learning.hpp"
#include "config/framework.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr Duration longest_backoff = 6h;
/// A busy provider is soon free again, and a put-off job should not sleep through that.
constexpr Duration longest_put_off = 10min;

/// The pause after this many failures or put-offs: from the handler's list, else doubling up to `longest`.
Duration backoff_after(int count, Duration longest, const HandlerConfig& handler, double chance) {
  const auto index = static_cast<std::size_t>(count - 1);
  if (!handler.backoff.empty()) return handler.backoff[std::min(index, handler.backoff.size() - 1)];
  const double seconds = std::min(std::exp2(count - 1), in_seconds(longest));
  return Duration(std::llround(seconds * (1 - chance / 4) * 1e6));
}

}  // namespace

std::string_view last_words(std::string_view output, std::size_t max_bytes) {
  output = trimmed(output);
  output.remove_prefix(output.size() - std::min(output.size(), max_bytes));
  const auto continues_a_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; };
  while (!output.empty() && continues_a_character(output.front())) output.remove_prefix(1);
  return output;
}

Outcome with_output(Outcome outcome, std::string_view stderr_tail, std::string_view stdout_tail) {
  const OutcomeKind kind = outcome.kind;
  if (kind != OutcomeKind::failed && kind != OutcomeKind::dead && kind != OutcomeKind::later) return outcome;
  if (const auto words = last_words(stderr_tail); !words.empty()) outcome.text.append(": ").append(words);
  if (const auto words = last_words(stdout_tail); !words.empty()) outcome.unlogged.append("; stdout: ").append(words);
  return outcome;
}

Outcome outcome_of_exit(const Exit& exit) {
  if (exit.succeeded()) return {};
  return {exit.status == EX_DATAERR    ? OutcomeKind::dead
          : exit.status == EX_TEMPFAIL ? OutcomeKind::later
                                       : OutcomeKind::failed,
          exit.describe()};
}

std::optional<Outcome> outcome_of_kill(const ProcessEnd& end) {
  const std::string used = format_size(end.tracked.peak);
  const std::string bound = format_size(end.tracked.bound);
  const auto ending = [&](OutcomeKind kind, std::string text) {
    return Outcome{.kind = kind, .text = std::move(text), .reached = size_for_next_start(end.tracked)};
  };
  switch (end.tracked.kill_reason) {
    case KillReason::none: return std::nullopt;
    case KillReason::evicted: return Outcome{OutcomeKind::interrupted, fmt::format("shed for memory, at {}", used)};
    case KillReason::shed: return ending(OutcomeKind::interrupted, fmt::format("shed for memory, at {}", used));
    case KillReason::over_limit:
      return ending(OutcomeKind::failed, fmt::format("used {} of memory, past its memory_limit of {}", used, bound));
    case KillReason::exhausted:
      return ending(OutcomeKind::failed,
                    fmt::format("used {} of memory and was about to exhaust the {} that there is", used, bound));
    case KillReason::oom_killed:
    case KillReason::oom_killed_alone:
      return ending(end.tracked.kill_reason == KillReason::oom_killed ? OutcomeKind::interrupted : OutcomeKind::failed,
                    fmt::format("ran out of memory at {}, and the kernel's OOM killer ended it", used));
  }
  return std::nullopt;
}

std::optional<Duration> timeout_of(const Job& job, const HandlerConfig& handler) {
  const auto own = handler.jobs.empty() ? std::nullopt : config_of_class(handler, job.job_class).timeout;
  return own ? own : handler.timeout;
}

Outcome outcome_of_stop(Stop why, std::optional<Duration> timeout) {
  switch (why) {
    case Stop::timeout:
      return {OutcomeKind::failed,
              fmt::format("timeout: still running after {}", format_duration(timeout.value_or(0s)))};
    case Stop::cancelled: return {OutcomeKind::interrupted, "cancelled"};
    case Stop::taken: return {OutcomeKind::interrupted, "its lease was lost"};
    case Stop::shutdown: return {OutcomeKind::interrupted, "shutdown"};
    case Stop::lease: return {OutcomeKind::interrupted, "it holds a limit, and its lease was about to end"};
    case Stop::orphaned: break;
  }
  return {OutcomeKind::died, "its supervisor died"};
}

Outcome outcome_of_oversized_result() {
  return {OutcomeKind::dead, fmt::format("its result is larger than the limit of {} MiB", max_result_bytes >> 20)};
}

Outcome with_retry_policy(Outcome outcome, const Job& job, const HandlerConfig& handler, double chance) {
  if (outcome.handled) return outcome;
  if (outcome.reached) {
    // The size rises each time, so at worst the job comes to run alone, where it is not shed.
    const Bytes size = std::max(*outcome.reached, job.memory.value_or(Bytes{}) * 5 / 4);
    outcome.reached = outcome.kind == OutcomeKind::failed ? std::min(size, handler.memory_limit.value_or(size)) : size;
  }
  if (outcome.kind == OutcomeKind::later && job.put_offs > 0 && job.put_off_for >= handler.max_put_off) {
    outcome.kind = OutcomeKind::failed;
    outcome.text = fmt::format("{} (put off for longer than its max_put_off of {}, so this used an attempt)",
                               outcome.text, format_duration(handler.max_put_off));
  }
  if (outcome.kind != OutcomeKind::later && outcome.kind != OutcomeKind::failed && !outcome.pause) return outcome;
  if (!outcome.delay) {
    outcome.delay = outcome.kind == OutcomeKind::later
                        ? backoff_after(job.put_offs + 1, longest_put_off, handler, chance)
                        : backoff_after(job.attempt, longest_backoff, handler, chance);
  }
  if (outcome.kind == OutcomeKind::failed && job.attempt >= handler.max_attempts) outcome.kind = OutcomeKind::dead;
  return outcome;
}

}  // namespace queue
