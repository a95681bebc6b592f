// Whether this host has the CPU for a job: a pure reading of the host's state at one moment. Loads are in cores.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "admission/host_state.hpp"
#include "admission/sizing.hpp"

namespace queue {

/// The cores that a job of the handler (warm: its process) uses over its life, when it need not wait for one.
[[nodiscard]] std::optional<double> cpu_share_of(const Profile& profile);

class CpuLoad {
 public:
  CpuLoad(const HostState& host_state, Instant now);

  /// For a job that would need a process of its own, or an idle warm one.
  [[nodiscard]] bool admits(std::size_t handler) const;
  /// Whether a handler whose jobs compute may start no more of them.
  [[nodiscard]] bool is_full() const { return host_state_.cpu_bounds && !has_room(1); }
  /// What a new job of the handler is taken to use.
  [[nodiscard]] double expected(std::size_t handler) const;
  [[nodiscard]] double total() const { return computing_ + sleeping_; }
  [[nodiscard]] const SleepingJobs& sleeping_jobs() const { return sleeping_jobs_; }
  /// Why `admits` refuses the handler, for the operator.
  [[nodiscard]] std::string describe_refusal(std::size_t handler) const;

 private:
  /// The running jobs of one handler.
  struct Running {
    int unseen = 0;  ///< too young to have been measured
    int seen = 0;
    double seen_load = 0;
    double seen_computing = 0;
  };

  [[nodiscard]] double capacity() const;
  [[nodiscard]] bool has_room(double times) const;
  void add_seen(const TrackedProcess& tracked, Instant now);

  const HostState& host_state_;
  std::map<std::size_t, Running> running_;  ///< by handler
  int busy_ = 0;
  double computing_ = 0;
  double sleeping_ = 0;  ///< the load of jobs that mostly sleep
  SleepingJobs sleeping_jobs_;
};

}  // namespace queue
