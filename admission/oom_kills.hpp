// Telling a kill by the kernel's OOM killer from any other death, by the cgroup's counter: pure decisions.
#pragma once

#include <cstdint>
#include <deque>

#include "admission/host_state.hpp"

namespace queue {

/// A process that has failed, and that no process of the pool had signalled.
struct Death {
  bool by_sigkill = false;     ///< as its signal, or as a shell's status
  std::int64_t oom_kills = 0;  ///< the cgroup's counter, read after the exit
};

/// `none`, `oom_killed` or `oom_killed_alone`. `tracked.peak` must have the kernel's own figure by now.
[[nodiscard]] KillReason decide_cause_of_death(const HostState& host_state, const TrackedProcess& tracked,
                                               const Death& death, Instant now);

/// A kill that no job has died of, such as another program's, must not be blamed for a later death.
class OomKillExpiry {
 public:
  [[nodiscard]] bool is_due(Instant now) const { return readings_.empty() || now - readings_.back().first >= 1s; }
  /// Takes a reading of the counter, and returns how many of its kills are too old to be any running job's.
  [[nodiscard]] std::int64_t expired(std::int64_t oom_kills, bool any_busy, Instant now);

 private:
  std::deque<std::pair<Instant, std::int64_t>> readings_;
  std::int64_t expired_ = 0;
};

}  // namespace queue
