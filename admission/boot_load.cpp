#include "admission/boot_load.hpp"

#include <algorithm>
#include <climits>

namespace queue {
namespace {

constexpr double unmeasured_boot_cores = 0.25;

/// The time that a boot is given for its computing.
Duration boot_span(Duration boot_cpu) { return std::max<Duration>(2s, boot_cpu * 2); }

double boot_cores(Duration boot_cpu) {
  return boot_cpu > 0s ? in_seconds(boot_cpu) / in_seconds(boot_span(boot_cpu)) : unmeasured_boot_cores;
}

}  // namespace

std::int64_t boots_that_fit(const HostState& host_state, std::size_t handler, Instant now) {
  if (!host_state.cpu_bounds || !host_state.handlers.at(handler).warm) return INT_MAX;
  double free_cores = host_state.cpu_bounds->cpus;
  std::int64_t least = 1;
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.worker == 0 || !tracked.booting) continue;
    if (tracked.handler == handler) least = 0;
    const Duration boot_cpu = host_state.handlers.at(tracked.handler).health.boot_cpu;
    // A boot that has long outlasted its span is waiting for something, such as a download.
    if (boot_cpu == 0s || now - tracked.started < boot_span(boot_cpu) * 2) free_cores -= boot_cores(boot_cpu);
  }
  const double each = boot_cores(host_state.handlers.at(handler).health.boot_cpu);
  return std::max(least, static_cast<std::int64_t>(free_cores / each));
}

}  // namespace queue
