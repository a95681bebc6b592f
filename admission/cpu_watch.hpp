// The supervisor's watch over the CPUs: sees how many cores each running job wants, and learns each handler's share.
#pragma once

#include <map>

#include "admission/shared_memory.hpp"
#include "admission/sizing.hpp"
#include "process/tree.hpp"

namespace queue {

/// What was seen of one handler's busy processes, in seconds added up over them.
struct CpuSamples {
  double watched_s = 0;
  double runnable_s = 0;  ///< of that, while some thread wanted a CPU
  double thread_s = 0;    ///< the same, counted for each such thread
};

/// A job's CPU time over how long it would take if it never waited for a CPU. Its real duration would not do: jobs that
/// crowd each other would seem to need less, and so let in more.
[[nodiscard]] double estimate_cpu_share(const CpuSamples& samples, const HandlerState& handler_state);

class CpuWatch {
 public:
  explicit CpuWatch(const SharedMemory& shared_memory) : shared_memory_(shared_memory) {}

  /// A pool whose size the operator gave admits every job, and measures nothing.
  void configure(const PoolConfig& pool, double cpus) const;
  /// Does nothing if it has looked a moment ago. Returns whether `sleeping_jobs` has risen.
  bool look(Instant now);
  /// The most of the last few seconds, so that the pool's size does not flap as jobs come and go.
  [[nodiscard]] SleepingJobs sleeping_jobs(Instant now) const;

 private:
  struct Sample {
    std::size_t index = 0;  ///< in `HostState::process_table`
    std::uint64_t serial = 0;
    int pid = 0;
    int threads = 0;
  };

  [[nodiscard]] std::vector<Sample> take_samples();
  void record(HostState& host_state, const std::vector<Sample>& samples, Duration span, Instant now);

  const SharedMemory& shared_memory_;
  ProcessTree tree_;
  std::map<std::size_t, CpuSamples> by_handler_;
  Instant looked_at_;
  Duration interval_{};
  SleepingJobs most_sleeping_;
  Instant most_sleeping_at_;
};

}  // namespace queue
