// What runs jobs in one handler process, exec or warm.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "admission/shared_memory.hpp"
#include "config/config.hpp"
#include "jobs/job.hpp"
#include "process/children.hpp"
#include "worker/runners/update_socket.hpp"

namespace queue {

/// A handler as one version of the config has it.
struct Handler {
  HandlerConfig config;
  std::size_t index = 0;  ///< in `HostState::handlers`
  Launch launch;
};

/// What a runner needs of its worker.
struct RunnerContext {
  EventLoop& loop;
  Children& children;
  UpdateSocket& updates;
  const SharedMemory& shared_memory;
  int worker = 0;
  std::string lineage;
  PoolConfig pool;
  bool shutting_down = false;
  /// A job's attempt is over, and no process works on it any more.
  std::function<void(const Job&, const Handler&, Outcome, Duration took)> on_outcome;
  /// Gets JSON of at most `max_progress_bytes`.
  std::function<void(const Job&, std::string)> on_progress;
  /// A runner may have room, or be gone.
  Action on_change;
  /// A warm process has become ready, or has ended without answering a job.
  Action on_boot_end;
  /// A warm process that was closed takes jobs again, though none of its jobs has ended.
  Action on_reopened;
};

/// Why the worker ends a job before its handler has.
enum class Stop : std::uint8_t {
  timeout,
  cancelled,
  taken,  ///< the store has given the job to another worker, so there is nothing to report
  shutdown,
  lease,     ///< the job holds a limit, and its lease is about to run out
  orphaned,  ///< the supervisor has died
};

class Runner {
 public:
  Runner() = default;
  virtual ~Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  [[nodiscard]] virtual std::vector<const Job*> jobs() const = 0;
  /// Does nothing unless the runner has that job.
  virtual void stop_job(const std::string& id, Stop why) = 0;
  /// Ends the process, with KILL after `grace`.
  virtual void stop_all(Stop why, Duration grace) = 0;
  [[nodiscard]] virtual bool is_gone() const = 0;
};

}  // namespace queue
