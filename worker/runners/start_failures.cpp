#include "worker/runners/start_failures.hpp"

#include "core/log.hpp"
#include "worker/runners/outcomes.hpp"

namespace queue {
namespace {

/// Leaves room in a FailureCause for the cause and the longest advice.
constexpr std::size_t max_reported_output = 600;

std::string describe(const FailedStart& failure, std::size_t max_output) {
  std::string text = failure.cause;
  if (const auto words = last_words(failure.output, max_output); !words.empty()) text.append(": ").append(words);
  if (!failure.advice.empty()) text.append(" (").append(failure.advice).append(")");
  return text;
}

}  // namespace

void note_failed_start(const SharedMemory& shared_memory, const Handler& handler, const FailedStart& failure) {
  {
    const auto host_state = shared_memory.lock();
    HandlerHealth& health = host_state->handlers.at(handler.index).health;
    health.note_failure(failure.was_trial, failure.is_shortage, Clock::now());
    host_state->failure_causes.at(handler.index).assign(describe(failure, max_reported_output));
    if (std::exchange(health.is_logged, true)) return;
  }
  log::write(failure.is_shortage ? log::Level::warn : log::Level::error,
             failure.is_shortage ? "the host cannot start another process" : "handler is failing, so its jobs wait",
             {{"handler", handler.config.name}, {"cause", describe(failure, SIZE_MAX)}});
}

void note_good_trial(const SharedMemory& shared_memory, const Handler& handler) {
  {
    const auto host_state = shared_memory.lock();
    host_state->handlers.at(handler.index).health.note_success();
    for (TrackedProcess& tracked : host_state->processes())
      tracked.is_trial = tracked.is_trial && tracked.handler != handler.index;
  }
  log::info("handler starts again", {{"handler", handler.config.name}});
}

}  // namespace queue
