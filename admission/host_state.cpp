#include "admission/host_state.hpp"

#include <algorithm>

namespace queue {

bool TrackedProcess::at_rest(Instant now) const {
  return worker != 0 && !busy() && now - std::max(started, seen_busy) > 500ms;
}

Bytes TrackedProcess::share_now() const {
  return most_jobs > 0 && !has_declared_job ? std::max((used - base) / most_jobs, share_before) : Bytes{};
}

void TrackedProcess::add_size(const OwnSize& own) {
  const OwnSize before = size.value_or(OwnSize{.is_seen = true});
  size = {before.bytes + own.bytes, before.is_seen && own.is_seen};
  ++sized_jobs;
  has_declared_job = has_declared_job || !own.is_seen;
}

void TrackedProcess::note_start(int count, Instant now) {
  started = now;
  quiet = {};
  recent_jobs = std::max(recent_jobs, count);
  if (count <= most_jobs) return;
  share_before = share_now();
  turnover = {};
  most_jobs = count;
}

Bytes HandlerState::known_peak() const {
  return std::max(declared, std::min(profile.memory.peak, limit.value_or(profile.memory.peak)));
}

bool HostState::reserved_job_has_process() const {
  return reservation && std::ranges::any_of(processes(), [&](const TrackedProcess& tracked) {
           return tracked.worker != 0 && !tracked.busy() && tracked.handler == reservation->handler;
         });
}

bool HostState::may_launch(std::size_t handler, Instant now) const {
  const HandlerHealth& health = handlers.at(handler).health;
  if (!health.is_failing()) return true;
  if (now < health.retry_at || (max_failures && health.failures >= *max_failures && !health.is_shortage)) return false;
  return std::ranges::none_of(
      processes(), [&](const TrackedProcess& tracked) { return tracked.is_trial && tracked.handler == handler; });
}

bool HostState::has_ready_process(std::size_t handler) const {
  return std::ranges::any_of(processes(), [&](const TrackedProcess& tracked) {
    return tracked.warm && tracked.handler == handler && !tracked.booting && !tracked.is_trial;
  });
}

bool HostState::has_launched_since(std::size_t handler, std::uint64_t serial) const {
  return std::ranges::any_of(processes(), [&](const TrackedProcess& tracked) {
    return tracked.serial > serial && tracked.handler == handler;
  });
}

TrackedProcess* HostState::track(int worker, std::size_t handler, Instant now) {
  const auto index =
      static_cast<std::size_t>(std::ranges::find(processes(), 0, &TrackedProcess::worker) - processes().begin());
  if (index == max_processes) return nullptr;
  processes_in_use = std::max(processes_in_use, index + 1);
  return &(process_table.at(index) = {.worker = worker,
                                      .serial = ++last_serial,
                                      .handler = handler,
                                      .warm = handlers.at(handler).warm,
                                      .is_trial = handlers.at(handler).health.is_failing(),
                                      .started = now,
                                      .grew = now});
}

void HostState::untrack(TrackedProcess& tracked) {
  if (tracked.boot_slots > 0) ++unused_boots;
  tracked = {};
  while (processes_in_use > 0 && processes().back().worker == 0) --processes_in_use;
}

void HostState::note_kill(TrackedProcess& tracked, KillReason reason) {
  tracked.kill_reason = reason;
  ++kills.at(static_cast<std::size_t>(reason));
}

void note_use(TrackedProcess& tracked, Bytes held, Bytes mapped, Instant now) {
  if (is_growth(held, tracked.grew_to)) {
    tracked.pause = std::max(tracked.pause, tracked.quiet);
    tracked.quiet = {};
    tracked.grew = now;
    tracked.grew_to = held;
  }
  if (const Bytes fall = tracked.used - held; fall > 1_MiB) {
    ++tracked.turnover.falls;
    tracked.turnover.freed += fall;
  }
  if (tracked.busy()) tracked.seen_busy = now;
  tracked.used = held;
  tracked.peak = std::max(tracked.peak, held);
  tracked.mapped = std::max(tracked.mapped, mapped);
}

void note_steady(TrackedProcess& tracked, Duration lasted, bool stirring, Instant now) {
  if (!tracked.busy()) return;
  const Duration counted = stirring ? lasted / 10 : lasted;
  tracked.grew = std::min(tracked.grew + lasted - counted, now);
  tracked.quiet += std::min(counted, elapsed(tracked.started, now));
  if (tracked.quiet >= 500ms) tracked.share_before = {};
  if (tracked.jobs > 0) tracked.quiet_in_all += counted;
}

}  // namespace queue
