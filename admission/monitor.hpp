// The supervisor's watch over memory: measures the pool, keeps the capacity in the host's state true, and sheds.
#pragma once

#include <map>
#include <optional>

#include "admission/delegated_cgroup.hpp"
#include "admission/oom_kills.hpp"
#include "admission/pool_meter.hpp"
#include "admission/shared_memory.hpp"
#include "admission/shed.hpp"
#include "config/config.hpp"
#include "probe/probe.hpp"

namespace queue {

class Monitor {
 public:
  /// Processes are read from `root`/proc.
  Monitor(const SharedMemory& shared_memory, const Probe& probe, const std::string& root = "");

  struct Reading {
    std::optional<Bytes> limit;  ///< the tighter of the probe's and `memory.limit`
    std::optional<Bytes> available;
    Bytes worker_size;   ///< of one worker without its handlers
    Duration next_in{};  ///< when to look again if jobs are running
    int busy = 0;
    Bytes margin;  ///< with less than this available, jobs are shed
    // For readings between looks.
    std::optional<Bytes> left_under_limit;  ///< of `memory.limit`
    std::vector<int> pids;                  ///< of the handlers' processes and their descendants
    Bytes anonymous;                        ///< what `anonymous_memory_of` gives for those
    Bytes own_growth;                       ///< all that the supervisor and its workers have ever been seen to add
  };

  /// `workers` are pids by worker number. `leap` is as in Strain.
  const Reading& look(const Config& config, const std::map<int, int>& workers, Bytes leap = {});
  /// Whether the kernel slows the jobs when memory is about to run out.
  [[nodiscard]] bool can_throttle() const { return cgroup_.workers().has_value(); }

 private:
  /// Returns how much more the supervisor and its workers hold than when they were last measured.
  Bytes measure_own(const Config& config, const std::map<int, int>& workers, Instant now);
  void set_capacity(HostState& host_state, std::optional<Bytes> capacity, Instant now);
  void rest_after_pressure(HostState& host_state, bool under_pressure, Instant now);
  void expire_oom_kills(Instant now);
  void kill(const std::vector<int>& doomed);

  const SharedMemory& shared_memory_;
  const Probe& probe_;
  PoolMeter meter_;
  DelegatedCgroup cgroup_;
  std::string oom_counter_;
  OomKillExpiry oom_kill_expiry_;
  Reading reading_;
  Instant read_at_;
  std::optional<Bytes> host_available_;  ///< at the last look
  Instant capacity_was_best_;
  Bytes own_;  ///< the supervisor's process tree, without handlers
  std::size_t own_workers_ = 0;
  Instant own_measured_;
  Bytes buffers_measured_;  ///< see BufferLedger
  std::optional<Instant> buffers_filled_at_;
  PressureWatch pressure_;
  Instant pressed_until_;
};

}  // namespace queue
