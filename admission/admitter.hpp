// Whether this host may start a job: a pure reading of the host's state at one moment.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "admission/cpu_load.hpp"
#include "admission/forecast.hpp"
#include "admission/host_state.hpp"

namespace queue {

enum class Admission : std::uint8_t {
  fits,
  no_room,       ///< until jobs that run here end
  room_is_kept,  ///< for a job whose turn came first
  no_cpu,        ///< the same as `no_room`, but no room is kept for the job
  crowded_out,   ///< the memory is in use outside the pool
  too_large,     ///< its declared memory can never fit
  too_long,      ///< for --max-time
};

/// Whether the job fits, or only lacks memory that this host's own jobs hold.
[[nodiscard]] constexpr bool is_in_reach(Admission admission) { return admission <= Admission::room_is_kept; }

struct Candidate {
  std::size_t handler = 0;
  const TrackedProcess* process = nullptr;  ///< the warm process that would take the job
  bool alone = false;
  bool urgent = false;  ///< the job outranks the job that room is kept for
  Bytes freed;          ///< the memory of idle processes that would be ended for the job
  std::optional<OwnSize> size;
  Bytes buffers;   ///< what its worker will hold for the job, such as its payload
  Bytes received;  ///< a payload that its worker holds already, for which the claim had room
};

[[nodiscard]] inline Candidate candidate_of(const MemoryReservation& reservation) {
  return {.handler = reservation.handler, .size = reservation.size, .buffers = reservation.buffers};
}

/// Stands for any job with a size of its own. If it is admitted, only such a job's size can keep that job out.
inline constexpr OwnSize no_size{.is_seen = true};

/// What a claim tells the store, so that it gives a job with a size of its own only where that is admitted. Each is
/// nothing if it has no bound.
struct SizeBounds {
  /// The largest size that can start now. A size that was only seen can also start whenever no job runs on the host.
  std::optional<Bytes> free;
  std::optional<Bytes> most;  ///< the largest declared size that could ever start
};

class Admitter {
 public:
  Admitter(const HostState& host_state, Instant now);

  [[nodiscard]] Admission admit(const Candidate& candidate) const;

  /// `urgent`: for the job that room is kept for, and jobs that outrank it. Whether anything but its size keeps a
  /// handler's job out is told by `admit` with `no_size`.
  [[nodiscard]] SizeBounds size_bounds(bool urgent) const;

  /// How many jobs like a candidate that `fits` can start in its process now, from 1 to `most`.
  [[nodiscard]] int jobs_that_fit(const Candidate& candidate, int most) const;

  /// What is reserved for a job of the handler (warm: its new process) if nothing else runs.
  [[nodiscard]] Bytes expected(std::size_t handler) const;
  /// What starting `jobs` such jobs in one process takes of the room. Jobs that vary share their spare room.
  [[nodiscard]] Bytes takes(const Candidate& candidate, int jobs = 1) const;
  /// What is left beside what is reserved for running jobs; nothing when memory is unknown.
  [[nodiscard]] std::optional<Bytes> room() const;
  /// Whether the running jobs fit even if each turns out as large as it may.
  [[nodiscard]] bool is_sure_to_fit() const { return forecast_.total().largest <= host_state_.capacity; }
  /// What is reserved for running jobs to grow by.
  [[nodiscard]] Bytes growth_to_come() const { return forecast_.total().reserved() - used_; }
  /// What warm processes at rest hold, and could be ended for.
  [[nodiscard]] Bytes at_rest() const { return at_rest_; }
  [[nodiscard]] const CpuLoad& cpu() const { return cpu_; }
  [[nodiscard]] int busy() const { return busy_; }
  /// How many of the handler's waiting jobs are left for processes that boot.
  [[nodiscard]] int boot_slots(std::size_t handler) const;
  [[nodiscard]] bool has_boots() const { return !boot_slots_.empty(); }

 private:
  [[nodiscard]] Admission admit_by_memory_and_time(const Candidate& candidate) const;
  [[nodiscard]] Need need_with(const Candidate& candidate, int jobs) const;
  [[nodiscard]] Admission find_room(const Candidate& candidate, int jobs) const;
  [[nodiscard]] bool is_crowded_out(Bytes declared, const std::optional<Bytes>& capacity) const;
  [[nodiscard]] bool must_run_alone(std::size_t handler) const;
  [[nodiscard]] std::optional<Bytes> left_beside(const MemoryReservation& reservation, const Need& more,
                                                 const TrackedProcess* but) const;

  const HostState& host_state_;
  Instant now_;
  CpuLoad cpu_{host_state_, now_};
  Forecast forecast_;
  std::map<std::size_t, int> boot_slots_;  ///< by handler
  Bytes used_;
  Bytes at_rest_;
  int busy_ = 0;
  const TrackedProcess* runs_alone_ = nullptr;
};

}  // namespace queue
