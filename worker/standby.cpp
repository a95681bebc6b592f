#include "worker/standby.hpp"

#include <algorithm>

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
  kept_up_.clear();
  for (const auto& [name, handler] : setup.config->handlers) {
    if (!setup.stands_by || !handler.framework || !reads_a_served_queue(handler, setup.queues)) continue;
    kept_up_.push_back(name);
    // A reload replaces processes, and may have mended them.
    if (is_configured_) shared_memory_.lock()->handlers.at(executor_.handlers().at(name)->index).next_standby = {};
  }
  is_configured_ = true;
  if (!kept_up_.empty()) timer_.after(0s, [this] { look(); });
}

void Standby::look() {
  timer_.after(standby_interval, [this] { look(); });
  const Instant now = Clock::now();
  for (const std::string& name : kept_up_) {
    const auto& handler = executor_.handlers().at(name);
    const auto serial = vacancy_for(*handler, now);
    if (!serial || !executor_.boot(handler, *serial, std::nullopt)) continue;
    shared_memory_.lock()->handlers.at(handler->index).next_standby = now + between_standby_boots;
    on_boot_();
  }
}

std::optional<std::uint64_t> Standby::vacancy_for(const Handler& handler, Instant now) const {
  const auto host_state = shared_memory_.lock();
  if (now < host_state->handlers.at(handler.index).next_standby) return std::nullopt;
  const bool is_in_the_way = std::ranges::any_of(host_state->processes(), [&](const TrackedProcess& tracked) {
    if (tracked.worker == 0) return false;
    // Beside a job, it could be evicted for `pool.worker_memory` as soon as it has booted.
    return tracked.handler == handler.index ||
           (host_state->worker_memory && tracked.worker == executor_.worker() && tracked.busy());
  });
  if (is_in_the_way || host_state->reservation ||
      Admitter(*host_state, now).admit({.handler = handler.index}) != Admission::fits) {
    return std::nullopt;
  }
  return host_state->last_serial;
}

}  // namespace queue
