// What a supervisor says of itself with each heartbeat, for `queue status`, `why` and `sizing`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "core/counters.hpp"
#include "core/typed_json.hpp"
#include "fleet/wait_reason.hpp"

namespace queue {

struct WorkerReport {
  int pid = 0;
  int running = 0;
  std::string handler;  ///< of the jobs that the worker runs; several are joined with commas
  bool has_room = false;

  static constexpr std::array json_rules{JsonRule{.member = "handler", .absent_if_empty = true}};
};
BOOST_DESCRIBE_STRUCT(WorkerReport, (), (pid, running, handler, has_room))

/// Why a pool starts no job of a handler now.
struct BlockedHandler {
  WaitReason reason = WaitReason::memory;  ///< memory, cpu, time or handler_failing
  std::string message;
  bool operator==(const BlockedHandler&) const = default;
};
BOOST_DESCRIBE_STRUCT(BlockedHandler, (), (reason, message))

/// A handler's jobs in one pool over the last minute, and the settings that they ran under.
struct HandlerStats {
  std::int64_t jobs = 0;
  double jobs_a_second = 0;  ///< 0 until it can be told
  Duration mean_wait{};      ///< the three parts of Latency
  Duration mean_start{};
  Duration mean_run{};
  int concurrency = 1;
  std::optional<int> throughput;

  static constexpr std::array json_rules{JsonRule{"mean_wait", "wait_us"}, JsonRule{"mean_start", "start_us"},
                                         JsonRule{"mean_run", "run_us"}};
};
BOOST_DESCRIBE_STRUCT(HandlerStats, (), (jobs, jobs_a_second, mean_wait, mean_start, mean_run, concurrency, throughput))

/// The names of Constraint, in its order; see supervisor/scaling.hpp.
inline constexpr std::array pool_constraints{"backlog", "min", "max", "memory", "cpu", "connections"};

struct SupervisorReport {
  std::string host;
  int pid = 0;
  int min_workers = 0;
  int max_workers = 0;
  std::string sizing;      ///< what gave max_workers: a SizingConstraint
  std::string constraint;  ///< what gives the pool its size now: one of `pool_constraints`
  bool draining = false;
  std::vector<std::string> queues;  ///< empty: all
  double cpus = 0;
  std::optional<double> cpu_load;  ///< the cores that running jobs want, if the pool admits jobs by CPU
  std::optional<Bytes> memory_limit;
  std::optional<Bytes> memory_available;
  Bytes memory_reserved;             ///< what running jobs are still expected to grow by
  std::optional<Bytes> memory_room;  ///< for a job with a size of its own, now
  std::optional<Bytes> largest_job;  ///< the same at best; jobs/lua/sizes.lua reads it
  bool memory_throttles = false;     ///< the kernel slows jobs that are about to exhaust it, in a delegated cgroup
  /// How often the pool's jobs were `stopped`, and its processes killed for each KillReason, since it started.
  ByName<std::int64_t> memory_events;
  std::vector<WorkerReport> workers;
  ByName<BlockedHandler> blocked;
  ByName<HandlerStats> stats;
  /// Whether some worker has a slot free; see worker/slots.hpp. A pool whose workers each run one handler gives
  /// neither.
  std::optional<bool> shared_slot_free;
  ByName<bool> own_slot_free;  ///< for each handler that has slots of its own

  static constexpr std::array json_rules{JsonRule{.member = "queues", .absent_if_empty = true},
                                         JsonRule{"memory_limit", "memory_limit_bytes"},
                                         JsonRule{"memory_available", "memory_available_bytes"},
                                         JsonRule{"memory_reserved", "memory_reserved_bytes"},
                                         JsonRule{"memory_room", "memory_room_bytes"},
                                         JsonRule{"largest_job", "largest_job_bytes"},
                                         JsonRule{"blocked", "holds"},
                                         JsonRule{"stats", "paces"}};
};
BOOST_DESCRIBE_STRUCT(SupervisorReport, (),
                      (host, pid, min_workers, max_workers, sizing, constraint, draining, queues, cpus, cpu_load,
                       memory_limit, memory_available, memory_reserved, memory_room, largest_job, memory_throttles,
                       memory_events, workers, blocked, stats, shared_slot_free, own_slot_free))

[[nodiscard]] std::int64_t busy_workers(const SupervisorReport& report);

/// Whether one of the pool's workers has a slot for a job of the handler.
[[nodiscard]] bool has_slot_for(const SupervisorReport& report, std::string_view handler);

/// Whether the pool cannot start the handler's program.
[[nodiscard]] bool is_failing(const SupervisorReport& report, std::string_view handler);

/// "host:pid".
[[nodiscard]] std::string supervisor_name(const SupervisorReport& report);

/// For the store, and as `queue status --json` shows it.
[[nodiscard]] JsonObject report_json(const SupervisorReport& report);
[[nodiscard]] SupervisorReport parse_report(std::string_view json);

}  // namespace queue
