#include "worker/class_counting.hpp"

#include "core/class_counters.hpp"

namespace queue {

void count_for_class(const SharedMemory& shared_memory, const Job& job, std::size_t handler, OutcomeKind kind,
                     Duration took) {
  const auto outcome = static_cast<std::size_t>(kind);
  // A discard runs nothing of its class.
  if (job.is_discard || outcome >= ClassTally::outcome_kinds.size()) return;
  ClassTally* tally = shared_memory.class_counters().find(handler, job.job_class);
  if (tally == nullptr) {
    const auto lock = shared_memory.lock();
    tally = &shared_memory.class_counters().find_or_add(handler, job.job_class);
  }
  tally->outcomes.at(outcome).add();
  tally->running.add(took);
}

}  // namespace queue
