// A worker's handlers and their processes: boots warm processes, starts each job that the host admits, and ends jobs.
#pragma once

#include <map>
#include <set>

#include "admission/admitter.hpp"
#include "jobs/exchange.hpp"
#include "worker/protocol.hpp"
#include "worker/runners/exec_runner.hpp"
#include "worker/runners/warm_runner.hpp"

namespace queue {

[[nodiscard]] inline SlotKind slot_kind(const Handler& handler) {
  return slot_kind(handler.index, handler.config.concurrency);
}

class Executor {
 public:
  /// `on_outcome` gets each job's id and its final outcome; `on_change` follows that and any other change.
  Executor(EventLoop& loop, const SharedMemory& shared_memory, int worker,
           std::function<void(const std::string&, Outcome)> on_outcome, Action on_change);

  /// Processes of a handler that has changed finish their jobs and exit.
  void configure(const Setup& setup);
  [[nodiscard]] const ByName<std::shared_ptr<const Handler>>& handlers() const { return handlers_; }

  /// Those of them that have slots of their own, by index.
  [[nodiscard]] const std::vector<const Handler*>& concurrent_handlers() const { return concurrent_; }
  [[nodiscard]] int worker() const { return context_.worker; }

  /// How many jobs run.
  [[nodiscard]] int running() const { return running_; }
  /// How many more jobs of the handler could start now.
  [[nodiscard]] int free_slots(const Handler& handler) const;
  [[nodiscard]] SlotKinds full_slots() const;
  [[nodiscard]] int running_in(SlotKind kind) const;
  /// The warm process that takes the handler's jobs, if one is ready.
  [[nodiscard]] WarmRunner* ready_process(const Handler& handler) const;

  /// Whether a warm process has been started and is not ready yet. When that ends, Claimer's callback is called.
  [[nodiscard]] bool is_booting() const;
  [[nodiscard]] bool is_booting(const Handler& handler) const;
  /// Starts a warm process. Returns false if the host has no room, the program cannot be started, or another worker
  /// has started one since `HostState::last_serial` was `known_serial`, perhaps for the same job. `size` is that job's.
  [[nodiscard]] bool boot(const std::shared_ptr<const Handler>& handler, std::uint64_t known_serial,
                          const std::optional<OwnSize>& size);
  void on_boot_end(Action action) { context_.on_boot_end = std::move(action); }
  void on_progress(std::function<void(const Job&, std::string)> action) { context_.on_progress = std::move(action); }
  void on_reopened(Action action) { context_.on_reopened = std::move(action); }

  /// Returns false if the job must be given back: the host has no room for it, its warm process is no longer ready,
  /// it must be alone in a process that has other jobs, or its program cannot be started.
  [[nodiscard]] bool start(Job& job, const std::shared_ptr<const Handler>& handler, Instant now);
  /// Call this after starts and outcomes. `more_coming` says that jobs that were taken ahead wait for a slot.
  void flush(bool more_coming);

  [[nodiscard]] std::vector<const Job*> jobs() const;
  void stop_job(const std::string& id, Stop why);
  void stop_all(Stop why, Duration grace);
  /// Ends the processes that have a job which holds a limit.
  void stop_limited(Duration grace);
  /// From now on a handler that dies of TERM is taken to have been sent it along with the worker.
  /// Processes that boot are ended.
  void expect_shutdown();
  void retire_all();
  /// Those warm processes finish their jobs and exit.
  void restart(const Restart& restart);
  [[nodiscard]] bool is_empty() const { return exec_.empty() && warm_.empty(); }

 private:
  [[nodiscard]] TrackedProcess* admit(const Job& job, const Handler& handler, WarmRunner* process, Instant now);
  void measure_boot(const Handler& handler, TrackedProcess& tracked) const;
  [[nodiscard]] bool start_exec(Job& job, const std::shared_ptr<const Handler>& handler, Instant now);
  void note_start(const Job& job, const Handler& handler, Instant now);
  void note_launch_error(const Handler& handler, TrackedProcess& tracked, const LaunchError& error) const;
  [[nodiscard]] std::vector<Runner*> runners() const;
  [[nodiscard]] HandlerCounters& counters(const Handler& handler) const;
  void conclude(const Job& job, const Handler& handler, Outcome outcome, Duration took);

  Children children_;
  UpdateSocket updates_;
  RunnerContext context_;
  std::function<void(const std::string&, Outcome)> on_outcome_;
  ByName<std::shared_ptr<const Handler>> handlers_;
  std::vector<std::unique_ptr<ExecRunner>> exec_;
  std::vector<std::unique_ptr<WarmRunner>> warm_;
  /// Jobs that the store has given away, whose outcomes must not be reported. The batch tells such a job from the
  /// same job in a later claim.
  std::set<std::pair<std::string, const Batch*>> taken_;
  std::set<std::size_t> warmed_;  ///< handlers that have had a warm process here, by index
  std::vector<const Handler*> concurrent_;
  std::map<SlotKind, int> running_by_kind_;
  int running_ = 0;
  std::size_t last_started_ = 0;  ///< the handler's index
};

}  // namespace queue
