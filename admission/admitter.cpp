#include "admission/admitter.hpp"

#include <algorithm>

namespace queue {

Admitter::Admitter(const HostState& host_state, Instant now)
    : host_state_(host_state), now_(now), forecast_(host_state, now) {
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.boot_slots > 0) boot_slots_[tracked.handler] += tracked.boot_slots;
    used_ += tracked.used;
    if (tracked.at_rest(now)) at_rest_ += tracked.used;
    if (!tracked.busy()) continue;
    ++busy_;
    if (tracked.alone || (!tracked.size && must_run_alone(tracked.handler))) runs_alone_ = &tracked;
  }
}

/// Of the candidate's process, once it has `jobs` more jobs.
Need Admitter::need_with(const Candidate& candidate, int jobs) const {
  const HandlerState& handler_state = host_state_.handlers.at(candidate.handler);
  TrackedProcess process =
      candidate.process != nullptr
          ? *candidate.process
          : TrackedProcess{.worker = -1, .handler = candidate.handler, .warm = handler_state.warm, .grew = now_};
  const Need buffers = Need::exactly(candidate.buffers);
  if (candidate.size) {
    // By its size alone, as the store has been told; see SizeBounds.
    const Need before =
        candidate.process != nullptr ? forecast_.of(process) : Need::exactly(forecast_.base_of(process));
    return before + Need::exactly(candidate.size->bytes * jobs) + buffers;
  }
  if (handler_state.has_own_slots) {
    process.jobs += jobs;
  } else {
    process.jobs = 1;
    process.size.reset();
    process.peak = process.used;
    process.quiet = {};
  }
  // Another process is worth its base only if the jobs that are left for those which boot fit too.
  const int left_for_boots = candidate.process == nullptr ? boot_slots(candidate.handler) : 0;
  return forecast_.of(process) + Need::exactly(forecast_.shares_of(process, left_for_boots)) + buffers;
}

Bytes Admitter::expected(std::size_t handler) const { return need_with({.handler = handler}, 1).reserved(); }

Bytes Admitter::takes(const Candidate& candidate, int jobs) const {
  const Need& total = forecast_.total();
  const Need others = candidate.process != nullptr ? total - forecast_.of(*candidate.process) : total;
  return (others + need_with(candidate, jobs)).reserved() - total.reserved();
}

int Admitter::boot_slots(std::size_t handler) const {
  const auto found = boot_slots_.find(handler);
  return found != boot_slots_.end() ? found->second : 0;
}

std::optional<Bytes> Admitter::room() const {
  if (!host_state_.capacity) return std::nullopt;
  return *host_state_.capacity - forecast_.total().reserved() - host_state_.buffers.unmeasured();
}

/// With less than the headroom free, a new job would only be shed again. But a pool whose limit is so small that the
/// headroom is never free must still run jobs.
bool Admitter::is_crowded_out(Bytes declared, const std::optional<Bytes>& capacity) const {
  constexpr Bytes smallest_roomy_pool = 16_MiB;
  return capacity && declared > *capacity && (declared > Bytes{} || host_state_.ceiling > smallest_roomy_pool);
}

/// An exec job that needs more than `pool.worker_memory` runs alone. A warm process that large is replaced instead.
bool Admitter::must_run_alone(std::size_t handler) const {
  const HandlerState& handler_state = host_state_.handlers.at(handler);
  return !handler_state.warm && host_state_.worker_memory && handler_state.known_peak() > *host_state_.worker_memory;
}

/// Later jobs may use what the reserved job will not need, which then starts once the jobs from before it have ended.
/// Returns what they leave of that with `more`, or nothing if there is no bound.
std::optional<Bytes> Admitter::left_beside(const MemoryReservation& reservation, const Need& more,
                                           const TrackedProcess* but) const {
  const auto& size = reservation.size;
  if (reservation.alone || (!size && must_run_alone(reservation.handler))) return Bytes{-1};
  // The end of this pool's jobs would not make room for what other programs crowd out.
  if (!host_state_.capacity || (size && !size->is_seen && size->bytes > host_state_.recent_capacity))
    return std::nullopt;
  Need taken = more + need_with(candidate_of(reservation), 1);
  for (const TrackedProcess& tracked : host_state_.processes()) {
    if (tracked.busy() && tracked.started >= reservation.since && &tracked != but) taken += forecast_.of(tracked);
  }
  return *host_state_.capacity - taken.reserved();
}

SizeBounds Admitter::size_bounds(bool urgent) const {
  const auto& reservation = host_state_.reservation;
  // In whole MiB, since the store looks over the jobs that are too large whenever this rises.
  auto most = least_of(host_state_.ceiling, host_state_.worker_memory);
  if (most && most != host_state_.worker_memory) most = 1_MiB * std::max<std::int64_t>(most->count >> 20, 0);
  return {least_of(room(), reservation && !urgent ? left_beside(*reservation, {}, nullptr) : std::nullopt), most};
}

/// Whether `jobs` such jobs fit in one process, beside the running jobs and the one that room is kept for.
Admission Admitter::find_room(const Candidate& candidate, int jobs) const {
  const TrackedProcess* process = candidate.process;
  if (const auto& reservation = host_state_.reservation; reservation && !candidate.urgent) {
    const bool is_reserved_for = reservation->handler == candidate.handler && reservation->size == candidate.size &&
                                 (!reservation->alone || busy_ == 0);
    const auto left = is_reserved_for ? std::nullopt : left_beside(*reservation, need_with(candidate, jobs), process);
    if (left && *left < Bytes{}) return Admission::room_is_kept;
  }
  const HandlerState& handler_state = host_state_.handlers.at(candidate.handler);
  const bool is_busy = process != nullptr && process->busy();
  // This job only follows the one that the process has.
  if (is_busy && !handler_state.has_own_slots) return Admission::fits;
  const Bytes taken = takes(candidate, jobs);
  if (is_busy && taken <= Bytes{}) return Admission::fits;
  if ((is_busy || jobs > 1) && handler_state.limit && need_with(candidate, jobs).reserved() > *handler_state.limit)
    return Admission::no_room;
  const auto left = room();
  return !left || taken - candidate.freed - candidate.received <= *left ? Admission::fits : Admission::no_room;
}

/// A job that room has been kept for has waited its turn, and must not lose that room for want of CPU.
Admission Admitter::admit(const Candidate& candidate) const {
  const Admission admission = admit_by_memory_and_time(candidate);
  const auto& reserved = host_state_.reservation;
  const bool is_exempt = (candidate.process != nullptr && candidate.process->busy()) ||
                         (reserved && reserved->handler == candidate.handler && reserved->size == candidate.size);
  return admission != Admission::fits || is_exempt || cpu_.admits(candidate.handler) ? admission : Admission::no_cpu;
}

Admission Admitter::admit_by_memory_and_time(const Candidate& candidate) const {
  const HandlerState& handler_state = host_state_.handlers.at(candidate.handler);
  const TrackedProcess* process = candidate.process;
  const auto& size = candidate.size;
  const Bytes declared = !size ? handler_state.declared : size->is_seen ? Bytes{} : size->bytes;
  const auto most = least_of(host_state_.ceiling, host_state_.worker_memory);
  if (declared > Bytes{} && most && declared > *most) return Admission::too_large;
  const auto duration = handler_state.profile.duration();
  if (host_state_.stop_at && duration && now_ + *duration > *host_state_.stop_at) return Admission::too_long;
  // A job must not be crowded out by its own payload, which may have been measured while it was held twice.
  const auto with_payload_back = [&](const std::optional<Bytes>& capacity) {
    return capacity ? std::optional(*capacity + candidate.received * buffer_copies) : std::nullopt;
  };
  if (is_crowded_out(declared, with_payload_back(host_state_.recent_capacity))) return Admission::crowded_out;

  const Admission by_memory = find_room(candidate, 1);
  if (by_memory == Admission::room_is_kept) return by_memory;
  if (runs_alone_ != nullptr) return Admission::no_room;
  if (candidate.alone || (!size && must_run_alone(candidate.handler))) {
    if (busy_ > 0) return Admission::no_room;
  } else if (process != nullptr && process->busy()) {
    return by_memory;
  }
  if (host_state_.max_busy && busy_ >= *host_state_.max_busy) return Admission::no_room;

  if (by_memory == Admission::fits) return by_memory;
  // With the host to itself a job always starts, so that a measurement can never stop the work that would mend it.
  const Bytes held = candidate.freed + (process != nullptr ? process->used : Bytes{});
  const bool has_host = busy_ == 0 && (used_ == held || (size && size->is_seen));
  return has_host && !is_crowded_out(declared, with_payload_back(host_state_.capacity)) ? Admission::fits
                                                                                        : Admission::no_room;
}

int Admitter::jobs_that_fit(const Candidate& candidate, int most) const {
  if (most <= 1 || find_room(candidate, most) == Admission::fits) return std::max(most, 1);
  int fitting = 1;
  for (int too_many = most; fitting + 1 < too_many;) {
    const int middle = (fitting + too_many) / 2;
    (find_room(candidate, middle) == Admission::fits ? fitting : too_many) = middle;
  }
  return fitting;
}

}  // namespace queue
