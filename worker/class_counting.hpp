// Counts the attempts of a framework's jobs by their class.
#pragma once

#include "admission/shared_memory.hpp"
#include "jobs/job.hpp"

namespace queue {

/// For a job that has a class. `handler` is an index in the host state.
void count_for_class(const SharedMemory& shared_memory, const Job& job, std::size_t handler, OutcomeKind kind,
                     Duration took);

}  // namespace queue
