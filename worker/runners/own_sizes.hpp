// Jobs that have sizes of their own, as the host's state counts them.
#pragma once

#include <vector>

#include "admission/host_state.hpp"
#include "jobs/job.hpp"

namespace queue {

[[nodiscard]] inline std::optional<OwnSize> own_size_of(const Job& job) {
  return job.memory ? std::optional(OwnSize{*job.memory, job.memory_is_seen}) : std::nullopt;
}

/// `jobs` are all that the process has.
inline void recount_sizes(TrackedProcess& tracked, const std::vector<const Job*>& jobs) {
  tracked.size.reset();
  tracked.sized_jobs = 0;
  for (const Job* job : jobs) {
    if (const auto size = own_size_of(*job)) tracked.add_size(*size);
    tracked.has_declared_job = tracked.has_declared_job || job->declares_memory;
  }
}

}  // namespace queue
