// What a supervisor and its workers know of their host. It is plain data in shared memory, so that workers which read
// the same free memory do not all start at once, and the supervisor stays off the path of each job.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <optional>
#include <span>

#include <boost/describe/enum.hpp>

#include "admission/buffer_ledger.hpp"
#include "admission/handler_health.hpp"
#include "admission/profile.hpp"
#include "core/units.hpp"

namespace queue {

/// Why a handler's process was killed for memory. docs/memory.md says what each means.
BOOST_DEFINE_FIXED_ENUM_CLASS(KillReason, std::uint8_t, none, shed, evicted, over_limit, exhausted, oom_killed,
                              oom_killed_alone)

/// What one job needs, where that is known of the job itself.
struct OwnSize {
  Bytes bytes;
  /// An earlier start reached this, so the job needs at least so much. Otherwise its push declared it, and it stands in
  /// place of the handler's `memory` and profile.
  bool is_seen = false;
  bool operator==(const OwnSize&) const = default;
};

/// How many cores a process has been seen to want during its latest job.
struct CpuUse {
  double cores = 0;
  int looks = 0;
};

/// What admission/cpu_load.hpp keeps a pool to.
struct CpuBounds {
  double cpus = 1;
  int min_jobs = 1;  ///< so many may always run
};

/// How jobs have passed through a warm process lately, since it last had more at once than ever.
struct Turnover {
  std::int64_t answers = 0;
  std::int64_t falls = 0;  ///< measurements that were clearly below the one before
  Bytes freed;             ///< in those falls
};

/// One handler process.
struct TrackedProcess {
  int worker = 0;  ///< 0: this entry of the table is free
  int pid = 0;
  std::uint64_t serial = 0;
  std::size_t handler = 0;  ///< in `HostState::handlers`
  bool warm = false;
  bool alone = false;       ///< nothing else may run on the host
  bool booting = false;     ///< warm, and not ready for jobs yet
  bool is_trial = false;    ///< started to find out whether a failing handler works again
  bool is_leaving = false;  ///< warm, and takes no more jobs
  /// How many waiting jobs are left for this process, so that no other is booted for them: its handler's `concurrency`
  /// while it boots, and until its worker has had a moment to claim.
  int boot_slots = 0;
  int jobs = 0;
  std::optional<OwnSize> size;  ///< the sum over its `sized_jobs`, which is seen only if each is
  int sized_jobs = 0;
  bool has_declared_job = false;  ///< now, or since it was last learned from
  Bytes result;                   ///< how much of a large result its worker may have read
  Instant started;                ///< of the boot or of the latest job
  Instant grew;                   ///< when the process last reached a clearly higher peak
  Bytes grew_to;
  Duration quiet{};  ///< how long its latest job has been seen not to grow
  Duration pause{};  ///< the longest `quiet` that ended in growth
  Duration quiet_in_all{};
  Instant seen_busy;
  Bytes used;
  Bytes peak;
  Bytes mapped;
  CpuUse cpu;

  // Of a warm process.
  Bytes booted;         ///< what it held before its first job
  Bytes settled;        ///< what it held after its first job
  Bytes base;           ///< what it would hold without any job's share
  Bytes rested;         ///< what it held when it last had no job
  Bytes learned_at;     ///< what it held when it was last learned from
  int recent_jobs = 0;  ///< the most at once since then
  int most_jobs = 0;    ///< the most at once ever
  /// `share_now` when `most_jobs` rose. It stands until the added jobs have had time to grow.
  Bytes share_before;
  Turnover turnover;

  KillReason kill_reason = KillReason::none;
  Bytes bound;  ///< the limit behind `kill_reason`

  /// Whether the process is expected to grow to its handler's peak.
  [[nodiscard]] bool busy() const { return worker != 0 && (jobs > 0 || booting); }
  /// Idle, and not merely between two jobs.
  [[nodiscard]] bool at_rest(Instant now) const;

  /// What each of its jobs is seen to hold. Zero if a declared size is part of that.
  [[nodiscard]] Bytes share_now() const;

  /// Counts one of its jobs as having this size.
  void add_size(const OwnSize& own);
  /// It has been given a job, and has `count` with that one.
  void note_start(int count, Instant now);
};

struct HandlerState {
  bool warm = false;
  bool has_own_slots = false;  ///< its jobs may run beside any other handler's in one worker
  Bytes declared;
  std::optional<Bytes> limit;
  Profile profile;
  bool profile_changed = false;
  std::optional<OwnSize> last_declared;  ///< by the push of the job that started last; those that wait are likely alike
  LargeResult large_result;
  bool is_owed_cpu = false;  ///< room was kept for its next job, which must not lose that for want of CPU
  HandlerHealth health;
  Instant next_standby;  ///< see worker/standby.hpp

  /// The larger of the declared and the measured peak. No job gets far past `limit`, whatever was measured.
  [[nodiscard]] Bytes known_peak() const;
  /// Jobs that were cut short leave a peak, but only one that has ended by itself makes it a measurement.
  [[nodiscard]] bool is_unknown() const { return declared == Bytes{} && (profile.jobs == 0 || !profile.peak()); }
};

/// Memory that the host keeps for the job whose turn has come, so that smaller jobs cannot starve it.
struct MemoryReservation {
  std::size_t handler = 0;
  int priority = 0;
  bool alone = false;
  Instant since;
  std::optional<OwnSize> size;
  Bytes buffers;  ///< for its payload
};

struct HostState {
  static constexpr std::size_t max_processes = 16'384;
  static constexpr std::size_t max_handlers = 65'536;

  std::optional<Bytes> capacity;         ///< what all handlers together may hold now, with the headroom taken off
  std::optional<Bytes> recent_capacity;  ///< the best `capacity` of the last second, as it dips while a process exits
  std::optional<Bytes> ceiling;          ///< `capacity` if nothing outside the pool used any memory
  std::optional<Bytes> worker_memory;
  bool overdrawn = false;               ///< less than the headroom is free
  std::optional<int> max_busy;          ///< after shedding for memory pressure
  std::optional<CpuBounds> cpu_bounds;  ///< nothing if the operator gave the pool its size
  BufferLedger buffers;
  std::optional<MemoryReservation> reservation;
  std::optional<Instant> stop_at;   ///< --max-time
  std::optional<int> max_failures;  ///< a handler that has failed so often in a row gets no more trials
  /// Rises when a boot ends without taking the jobs that were left for it, so that another worker must be woken.
  std::uint64_t unused_boots = 0;

  /// The cgroup that workers join, and the file that counts the kernel's kills among them. Either may be empty.
  std::array<char, PATH_MAX> workers_cgroup;
  std::array<char, PATH_MAX> oom_counter;
  std::int64_t oom_kills_explained = 0;
  Instant last_job_end;  ///< of a process that was busy when it ended
  std::array<std::int64_t, static_cast<std::size_t>(KillReason::oom_killed_alone) + 1> kills;  ///< by reason
  std::int64_t brakings = 0;  ///< how often the jobs were stopped; see brake.hpp

  std::uint64_t last_serial = 0;
  std::size_t processes_in_use = 0;  ///< the entries of the table from this index on are free
  // Pages that are never touched take no memory.
  std::array<TrackedProcess, max_processes> process_table;
  std::array<HandlerState, max_handlers> handlers;
  std::array<FailureCause, max_handlers> failure_causes;

  [[nodiscard]] std::span<TrackedProcess> processes() { return {process_table.data(), processes_in_use}; }
  [[nodiscard]] std::span<const TrackedProcess> processes() const { return {process_table.data(), processes_in_use}; }

  /// Whether the reserved job's handler has an idle warm process, which may need no more room to take the job.
  [[nodiscard]] bool reserved_job_has_process() const;

  /// Whether a warm process has grown into the headroom, and had better be replaced before a job is ended in it.
  [[nodiscard]] bool has_outgrown_host(const TrackedProcess& tracked) const {
    return overdrawn && tracked.settled > Bytes{} &&
           tracked.used > tracked.settled + std::max(tracked.settled / 4, 16_MiB);
  }

  /// Whether a new process of the handler may be started: any number if it is healthy, else one trial when that is due.
  [[nodiscard]] bool may_launch(std::size_t handler, Instant now) const;
  /// Whether some worker has a warm process of the handler that works. Such a one goes on even if new ones fail.
  [[nodiscard]] bool has_ready_process(std::size_t handler) const;
  /// Whether a process of the handler has been started since `last_serial` had this value.
  [[nodiscard]] bool has_launched_since(std::size_t handler, std::uint64_t serial) const;

  /// Nothing if the table is full.
  [[nodiscard]] TrackedProcess* track(int worker, std::size_t handler, Instant now);
  void untrack(TrackedProcess& tracked);
  void note_kill(TrackedProcess& tracked, KillReason reason);
};

/// The tighter of two bounds, either of which may be missing.
[[nodiscard]] inline std::optional<Bytes> least_of(std::optional<Bytes> one, std::optional<Bytes> other) {
  return one && other ? std::min(one, other) : std::max(one, other);
}

/// Whether a process is clearly larger than it was.
[[nodiscard]] inline bool is_growth(Bytes now, Bytes before) { return now > before + std::max(before / 20, 1_MiB); }

/// Records a measurement of the process's whole tree.
void note_use(TrackedProcess& tracked, Bytes held, Bytes mapped, Instant now);

/// The process has not grown since its last measurement. A job that is `stirring`, which is computing
/// or reading, may still be starting on a slow or busy host. So little of that time counts as going without growth.
void note_steady(TrackedProcess& tracked, Duration lasted, bool stirring, Instant now);

}  // namespace queue
