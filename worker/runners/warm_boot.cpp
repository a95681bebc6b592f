#include "worker/runners/warm_boot.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/framework.hpp"
#include "core/log.hpp"
#include "frameworks/injection.hpp"
#include "frameworks/stock_worker.hpp"
#include "probe/cpu_time.hpp"
#include "process/tree.hpp"
#include "worker/runners/start_failures.hpp"

namespace queue {
namespace {

/// How long the jobs that a process was booted for are still left to it once it is ready.
constexpr Duration time_to_claim = 100ms;
constexpr Duration time_to_prove = 1s;

/// A wrapper may keep its own copies open, and the program may fail in any way, so this cause cannot be told apart.
constexpr std::string_view wrapper_advice =
    "if it is run through a wrapper such as `npm start` or `sudo`, that closes descriptors 3 and 4: run the program "
    "itself, as in `node worker.js`";

/// A worker that ends by itself with an error has given its own reason.
std::string shim_advice(Framework framework, const ProcessEnd& end) {
  if (!end.was_ended && !end.exit.succeeded()) return "";
  return fmt::format(
      "unless it was still booting, the shim was not loaded, and it was a stock worker that takes jobs outside all "
      "limits: the command must run a {} worker and pass {} and descriptors 3 and 4 on, which `sudo` does not",
      name_of(framework), loading_variable(framework));
}

}  // namespace

WarmBoot::WarmBoot(RunnerContext& context, const Handler& handler, HandlerProcess& process, PipeWriter& requests,
                   std::function<void(std::string)> on_fault)
    : context_(context),
      handler_(handler),
      process_(process),
      requests_(requests),
      on_fault_(std::move(on_fault)),
      is_trial_(process.tracked().is_trial),
      probation_(context.shared_memory.lock()->handlers.at(handler.index).health.probation),
      timer_(context.loop) {
  if (is_trial_) process.hold_log();
  requests.buffer() += ' ';
  requests.flush();
  timer_.after(1ms, [this] { await_read(); });
}

std::size_t WarmBoot::bytes_read() const { return bytes_sent_ - std::min(bytes_sent_, requests_.unread()); }

/// The kernel has no event for a pipe that runs empty. Looking adds at most about a fiftieth to a boot.
void WarmBoot::await_read() {
  const Instant now = Clock::now();
  const Duration age = elapsed(started_, now);
  if (process_.has_exited()) return;
  if (!read_space_at_ && requests_.unread() == 0) read_space_at_ = now;
  if (read_space_at_ && now - *read_space_at_ >= probation_) return become_ready(now);
  if (!read_space_at_ && age >= handler_.config.start_timeout) {
    return on_fault_(fmt::format("did not read descriptor 3 within its start_timeout of {}",
                                 format_duration(handler_.config.start_timeout)));
  }
  if (const auto& framework = handler_.config.framework; framework && !read_space_at_) {
    if (const auto remedy = find_stock_worker(*framework, process_.pid())) {
      needs_advice_ = false;
      return on_fault_("started a worker without our shim, which would take jobs outside all limits; " + *remedy);
    }
  }
  timer_.after(std::clamp<Duration>(age / 25, 1ms, 20ms), [this] { await_read(); });
}

void WarmBoot::become_ready(Instant now) {
  phase_ = Phase::ready;
  ready_at_ = now;
  Duration boot_cpu = 1ms;
  for (const int pid : with_descendants({process_.pid()})) boot_cpu += cpu_time_of(pid).value_or(0s);
  {
    const auto host_state = context_.shared_memory.lock();
    process_.tracked().booting = false;
    process_.tracked().seen_busy = now;
    HandlerHealth& health = host_state->handlers.at(handler_.index).health;
    health.last_boot = elapsed(started_, now);
    health.boot_cpu = boot_cpu;
  }
  log::debug("warm handler is ready", {{"handler", handler_.config.name}, {"pid", process_.pid()}});
  timer_.after(time_to_claim, [this] {
    const auto host_state = context_.shared_memory.lock();
    process_.tracked().boot_slots = 0;
    ++host_state->unused_boots;
    timer_.after(time_to_prove, [this] { await_proof(); });
  });
  context_.on_boot_end();
}

void WarmBoot::note_sent(std::size_t bytes) {
  if (std::exchange(bytes_sent_, bytes_sent_ + bytes) > 0) return;
  first_sent_at_ = Clock::now();
  timer_.after(std::min(time_to_prove, handler_.config.start_timeout), [this] { await_proof(); });
  const auto host_state = context_.shared_memory.lock();
  process_.tracked().boot_slots = 0;
  // A boot that has gone without growing says nothing about what the first job will need.
  process_.tracked().grew = first_sent_at_;
}

/// A process that has read the space may still hang before it reads a job.
void WarmBoot::await_proof() {
  if (process_.has_exited()) return;
  if (bytes_sent_ == 0 || bytes_read() > 0) return prove();
  if (Clock::now() - first_sent_at_ < handler_.config.start_timeout)
    return timer_.after(time_to_prove / 4, [this] { await_proof(); });
  on_fault_(fmt::format("did not read its first job within its start_timeout of {}",
                        format_duration(handler_.config.start_timeout)));
}

void WarmBoot::prove() {
  phase_ = Phase::proven;
  timer_.cancel();
  process_.release_log();
  if (std::exchange(is_trial_, false)) note_good_trial(context_.shared_memory, handler_);
}

void WarmBoot::note_answer() {
  if (std::exchange(has_answered_, true)) return;
  if (probation_ > 0s) context_.shared_memory.lock()->handlers.at(handler_.index).health.probation = {};
  prove();
}

void WarmBoot::note_crash(Instant at) const {
  if (has_answered_) return;
  context_.shared_memory.lock()->handlers.at(handler_.index).health.note_early_crash(elapsed(ready_at_, at));
}

void WarmBoot::note_failure(const std::string& cause, const ProcessEnd& end) const {
  std::string advice;
  if (!read_space_at_ && needs_advice_ && end.tracked.kill_reason == KillReason::none) {
    const auto& framework = handler_.config.framework;
    advice = framework ? shim_advice(*framework, end) : std::string(wrapper_advice);
  }
  const std::string output =
      process_.boot_words().value_or(fmt::format("{}\n{}", last_words(end.stdout_tail), last_words(end.stderr_tail)));
  note_failed_start(context_.shared_memory, handler_,
                    {.cause = cause, .output = output, .advice = advice, .was_trial = is_trial_});
}

}  // namespace queue
