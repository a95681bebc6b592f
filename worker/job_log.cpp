#include "worker/job_log.hpp"

#include <fmt/core.h>

#include "core/log.hpp"

namespace queue {

void log_start(const Job& job) {
  if (!log::enabled(log::Level::debug)) return;
  log::debug("job started",
             {{"job", job.id}, {"handler", job.batch->handler}, {"queue", job.batch->queue}, {"attempt", job.attempt}});
}

void log_outcome(const Job& job, const HandlerConfig& handler, const Outcome& outcome, Duration took) {
  if (outcome.kind == OutcomeKind::succeeded) {
    // A warm handler can finish more jobs in a second than anyone wants lines.
    const auto level = handler.mode == HandlerMode::warm ? log::Level::debug : log::Level::info;
    if (!log::enabled(level)) return;
    return log::write(level, "job succeeded",
                      {{"job", job.id}, {"handler", handler.name}, {"took", format_duration(took)}});
  }
  const log::Field id{"job", job.id};
  const log::Field name{"handler", handler.name};
  const log::Field reason{"reason", outcome.text};
  const log::Field attempt{"attempt", fmt::format("{}/{}", job.attempt, handler.max_attempts)};
  const log::Field retry{"retry_in", format_duration(outcome.delay.value_or(0s))};
  switch (outcome.kind) {
    case OutcomeKind::dead: return log::error("job is dead", {id, name, attempt, reason});
    case OutcomeKind::failed: return log::warn("job failed", {id, name, attempt, retry, reason});
    case OutcomeKind::later: return log::info("job put off", {id, name, retry, reason});
    default: return log::info("job interrupted", {id, name, {"took", format_duration(took)}, reason});
  }
}

}  // namespace queue
