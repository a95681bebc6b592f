#include "admission/idle_processes.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace queue {

bool is_spare_process(const HostState& host_state, const TrackedProcess& idle) {
  std::map<int, Instant> worked;
  for (const TrackedProcess& tracked : host_state.processes())
    worked[tracked.worker] = std::max(worked[tracked.worker], tracked.started);
  const auto rank = [&](const TrackedProcess& tracked) { return std::pair(worked.at(tracked.worker), tracked.serial); };
  return std::ranges::any_of(host_state.processes(), [&](const TrackedProcess& other) {
    const bool stays = other.warm && !other.booting && !other.is_leaving && other.kill_reason == KillReason::none;
    return stays && other.handler == idle.handler && rank(other) > rank(idle);
  });
}

}  // namespace queue
