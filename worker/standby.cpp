#include "worker/standby.hpp"

#include <algorithm>

#include "admission/worker_room.hpp"

namespace queue {
namespace {

constexpr Duration standby_interval = 1s;
/// A process that keeps being evicted for jobs, or failing, must not keep a CPU busy with boots.
constexpr Duration between_standby_boots = 30s;

bool reads_a_served_queue(const HandlerConfig& handler, const std::vector<QueueWeight>& served) {
  return served.empty() || std::ranges::any_of(served, [&](const QueueWeight& queue) {
           return std::ranges::count(handler.from, queue.name) > 0;
         });
}

}  // namespace

void Standby::configure(const Setup& setup) {
  next_boot_.clear();
  for (const auto& [name, handler] : setup.config->handlers) {
    if (setup.stands_by && handler.framework && reads_a_served_queue(handler, setup.queues)) next_boot_[name] = {};
  }
  if (!next_boot_.empty()) timer_.after(0s, [this] { look(); });
}

void Standby::look() {
  timer_.after(standby_interval, [this] { look(); });
  const Instant now = Clock::now();
  for (auto& [name, next_boot] : next_boot_) {
    const auto& handler = executor_.handlers().at(name);
    const auto serial = now < next_boot ? std::nullopt : vacancy_for(*handler, now);
    if (!serial || !executor_.boot(handler, *serial, std::nullopt)) continue;
    next_boot = now + between_standby_boots;
    on_boot_();
  }
}

std::optional<std::uint64_t> Standby::vacancy_for(const Handler& handler, Instant now) const {
  const auto host_state = shared_memory_.lock();
  const bool has_process = std::ranges::any_of(host_state->processes(), [&](const TrackedProcess& tracked) {
    return tracked.worker != 0 && tracked.handler == handler.index;
  });
  if (has_process || host_state->reservation || !fits_in_worker(*host_state, executor_.worker(), handler.index) ||
      Admitter(*host_state, now).admit({.handler = handler.index}) != Admission::fits) {
    return std::nullopt;
  }
  return host_state->last_serial;
}

}  // namespace queue
