// Keeps one process of each framework's handler up in a pool, even with no job for it. Applications rely on a worker
// that is always there: for cron gems, and for Celery's revokes, which only a live worker hears.
#pragma once

#include "worker/executor.hpp"

namespace queue {

class Standby {
 public:
  /// `on_boot` is called after a boot has begun.
  Standby(EventLoop& loop, Executor& executor, const SharedMemory& shared_memory, Action on_boot)
      : executor_(executor), shared_memory_(shared_memory), on_boot_(std::move(on_boot)), timer_(loop) {}

  /// Call this each time that the executor has taken a setup.
  void configure(const Setup& setup);

 private:
  void look();
  /// The host's last serial, if the handler has no process and one would take room from nobody.
  [[nodiscard]] std::optional<std::uint64_t> vacancy_for(const Handler& handler, Instant now) const;

  Executor& executor_;
  const SharedMemory& shared_memory_;
  Action on_boot_;
  std::vector<std::string> kept_up_;
  bool is_configured_ = false;
  Timer timer_;
};

}  // namespace queue
