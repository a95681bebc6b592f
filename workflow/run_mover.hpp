// Advances workflow runs for a supervisor. It has a thread and a connection of its own, from the first move on, so that
// a large state never holds up the lease or the watch on memory.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "config/config.hpp"
#include "store/client.hpp"

namespace queue {

class RunMover {
 public:
  explicit RunMover(RedisConfig redis) : redis_(std::move(redis)) {}
  /// Waits a moment for the moves that the pool's last jobs have left.
  ~RunMover();
  RunMover(const RunMover&) = delete;
  RunMover& operator=(const RunMover&) = delete;

  /// Some run has a move to make, or a failure to log.
  void wake();

 private:
  void run();

  RedisConfig redis_;
  std::unique_ptr<Client> client_;  ///< other threads only post to its loop
  std::thread thread_;
  std::atomic<bool> is_woken_ = false;
  bool is_stopping_ = false;  ///< the thread's own, as is the timer
  std::optional<Timer> give_up_;
};

}  // namespace queue
