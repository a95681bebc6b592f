#include "admission/oom_kills.hpp"

#include <algorithm>

namespace queue {
namespace {

/// From a kill until its worker has seen the end of the process's output, on a host that is short of memory.
constexpr Duration time_to_notice = 5s;

}  // namespace

KillReason decide_cause_of_death(const HostState& host_state, const TrackedProcess& tracked, const Death& death,
                                 Instant now) {
  if (death.oom_kills <= host_state.oom_kills_explained) return KillReason::none;
  const Instant lately = std::max(tracked.started, now - time_to_notice);
  bool had_company = tracked.jobs > 1 || host_state.last_job_end > lately;
  bool was_largest = true;
  for (const TrackedProcess& other : host_state.processes()) {
    if (other.worker == 0 || &other == &tracked) continue;
    had_company = had_company || other.busy() || other.seen_busy > lately;
    was_largest = was_largest && other.used <= tracked.peak;
  }
  // A program whose child was killed fails in a way of its own. The kernel takes the largest process.
  constexpr Bytes smallest_victim = 16_MiB;
  if (!death.by_sigkill && !(was_largest && tracked.peak > smallest_victim)) return KillReason::none;
  // Where memory is unknown, no size can get a job the host to itself, and it would be put back for ever.
  const bool has_had_its_chance = !host_state.capacity && tracked.jobs == 1 && tracked.size && tracked.size->is_seen;
  return had_company && !has_had_its_chance ? KillReason::oom_killed : KillReason::oom_killed_alone;
}

std::int64_t OomKillExpiry::expired(std::int64_t oom_kills, bool any_busy, Instant now) {
  if (!any_busy) expired_ = oom_kills;
  readings_.emplace_back(now, oom_kills);
  for (; now - readings_.front().first > time_to_notice; readings_.pop_front())
    expired_ = std::max(expired_, readings_.front().second);
  return expired_;
}

}  // namespace queue
