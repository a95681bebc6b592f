// Moves frameworks' jobs to the store for a supervisor, whatever the size of its pool. It has a thread of its own, from
// the first such handler on, so that reading a large message never holds up the lease or the watch on memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "redis/link.hpp"

namespace queue {

class Intake {
 public:
  /// `queues` are those that the pool serves; with none it serves all.
  Intake(EventLoop& loop, std::vector<std::string> queues);
  /// Waits a moment for the batches that are on their way.
  ~Intake();
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;

  /// At the start, and after each reload.
  void configure(const Config& config);
  /// For `--once`: runs the action as soon as nothing is left that can be moved.
  void when_through(Action action);
  /// What kept the last `when_through` from moving everything.
  [[nodiscard]] const std::optional<StoreError>& fault() const { return fault_; }
  /// For a pool that is shutting down, and would not run the jobs.
  void stop();

 private:
  class Thread;

  EventLoop& loop_;
  std::vector<std::string> queues_;
  std::unique_ptr<Thread> thread_;
  std::optional<StoreError> fault_;
  bool is_stopped_ = false;
};

/// Throws InputError if a handler's source cannot be used as it is given.
void check_sources(const Config& config);

}  // namespace queue
