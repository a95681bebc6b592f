#include "worker/job_log.hpp"

#include <fmt/core.h>

#include "core/log.hpp"

namespace queue {
namespace {

void log_event(log::Level level, std::string_view message, const Job& job, const auto&... more) {
  const log::Field id{"job", job.id};
  const log::Field handler{"handler", job.batch->handler};
  if (job.job_class.empty()) return log::write(level, message, {id, handler, more...});
  log::write(level, message, {id, handler, {"class", job.job_class}, more...});
}

}  // namespace

void log_start(const Job& job) {
  if (!log::enabled(log::Level::debug)) return;
  log_event(log::Level::debug, "job started", job, log::Field{"queue", job.batch->queue},
            log::Field{"attempt", job.attempt});
}

void log_outcome(const Job& job, const HandlerConfig& handler, const Outcome& outcome, Duration took) {
  if (outcome.kind == OutcomeKind::succeeded) {
    // A warm handler can finish more jobs in a second than anyone wants lines.
    const auto level = handler.mode == HandlerMode::warm ? log::Level::debug : log::Level::info;
    if (!log::enabled(level)) return;
    return log_event(level, "job succeeded", job, log::Field{"took", format_duration(took)});
  }
  const log::Field reason{"reason", outcome.text};
  if (outcome.handled)
    return log_event(log::Level::warn, "job failed, and its framework has handled that", job, reason);
  const log::Field attempt{"attempt", fmt::format("{}/{}", job.attempt, handler.max_attempts)};
  const log::Field retry{"retry_in", format_duration(outcome.delay.value_or(0s))};
  switch (outcome.kind) {
    case OutcomeKind::dead: return log_event(log::Level::error, "job is dead", job, attempt, reason);
    case OutcomeKind::failed: return log_event(log::Level::warn, "job failed", job, attempt, retry, reason);
    case OutcomeKind::later: return log_event(log::Level::info, "job put off", job, retry, reason);
    default:
      return log_event(log::Level::info, "job interrupted", job, log::Field{"took", format_duration(took)}, reason);
  }
}

}  // namespace queue
