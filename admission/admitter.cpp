#include "admission/admitter.hpp"

#include <algorithm>
#include <cmath>

namespace queue {
namespace {

// An unknown handler is first taken to need this share of what the known ones leave, so that a small host starts two
// of its jobs, and a busy one still tries it.
constexpr double guessed_share = 0.4;
constexpr Bytes smallest_guess = 32_MiB;
constexpr Bytes largest_guess = 1_GiB;
// The guess halves this often, once one of its jobs has gone that long without growing.
constexpr Duration guess_half_life = 500ms;

Bytes scaled(Bytes size, double factor) { return {std::llround(static_cast<double>(size.count) * factor)}; }

}  // namespace

Admitter::Admitter(const HostState& host_state, Instant now) : host_state_(host_state), now_(now) {
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.boot_slots > 0) boot_slots_[tracked.handler] += tracked.boot_slots;
    if (!tracked.busy()) continue;
    ++busy_;
    if (tracked.size && !tracked.size->is_seen) continue;
    Live& live = live_[tracked.handler];
    Bytes& peak = now - tracked.grew < guess_half_life ? live.rising_peak : live.steady_peak;
    peak = std::max(peak, tracked.peak);
    live.steady_since = std::min(live.steady_since, tracked.grew);
  }
  const auto is_guessed = [&](const TrackedProcess& tracked) {
    return tracked.busy() && host_state.handlers.at(tracked.handler).is_unknown();
  };
  for (const TrackedProcess& tracked : host_state.processes())
    committed_ += is_guessed(tracked) ? Bytes{} : commitment(tracked);
  if (const auto& capacity = host_state.capacity) {
    guess_ =
        std::min({std::max(scaled(*capacity - committed_, guessed_share), smallest_guess),
                  scaled(*capacity, guessed_share), host_state.worker_memory.value_or(largest_guess), largest_guess});
  }
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (is_guessed(tracked)) committed_ += commitment(tracked);
    used_ += tracked.used;
    if (tracked.at_rest(now)) at_rest_ += tracked.used;
    if (tracked.busy() && (tracked.alone || (!tracked.size && must_run_alone(tracked.handler)))) runs_alone_ = &tracked;
  }
}

Bytes Admitter::expected(std::size_t handler) const {
  const HandlerState& handler_state = host_state_.handlers.at(handler);
  const auto found = live_.find(handler);
  const Live live = found != live_.end() ? found->second : Live{.steady_since = now_};
  const Bytes seen = std::max(handler_state.known_peak(), live.steady_peak);
  // A job that is well past all that was seen, and still growing, is not about to stop.
  Bytes peak = std::max(seen, scaled(live.rising_peak, live.rising_peak > scaled(seen, 1.25) ? 1.5 : 1));
  if (handler_state.is_unknown()) {
    const double halvings = in_seconds(elapsed(live.steady_since, now_)) / in_seconds(guess_half_life) - 1;
    peak = std::max(peak, scaled(guess_, std::exp2(-std::max(halvings, 0.0))));
  }
  return std::max(handler_state.declared, std::min(peak, handler_state.limit.value_or(peak)));
}

Bytes Admitter::expected(std::size_t handler, const std::optional<OwnSize>& size) const {
  return size ? size->bytes : expected(handler);
}

int Admitter::boot_slots(std::size_t handler) const {
  const auto found = boot_slots_.find(handler);
  return found != boot_slots_.end() ? found->second : 0;
}

std::optional<Bytes> Admitter::room() const {
  return host_state_.capacity ? std::optional(*host_state_.capacity - committed_) : std::nullopt;
}

/// An idle warm process is admitted afresh for what its next job adds.
Bytes Admitter::commitment(const TrackedProcess& tracked) const {
  return tracked.busy() ? std::max(tracked.used, expected(tracked.handler, tracked.size)) + tracked.buffers
                        : tracked.used;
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
/// Nothing if there is no bound.
std::optional<Bytes> Admitter::left_beside(const MemoryReservation& reservation, const TrackedProcess* but) const {
  if (reservation.alone || (!reservation.size && must_run_alone(reservation.handler))) return Bytes{-1};
  const auto& size = reservation.size;
  // The end of this pool's jobs would not make that room.
  if (!host_state_.capacity || (size && !size->is_seen && size->bytes > host_state_.recent_capacity))
    return std::nullopt;
  Bytes left = *host_state_.capacity - expected(reservation.handler, size);
  for (const TrackedProcess& tracked : host_state_.processes()) {
    if (tracked.busy() && tracked.started >= reservation.since && &tracked != but) left -= commitment(tracked);
  }
  return left;
}

SizeBounds Admitter::size_bounds(bool urgent) const {
  const auto& reservation = host_state_.reservation;
  return {least_of(room(), reservation && !urgent ? left_beside(*reservation, nullptr) : std::nullopt),
          least_of(host_state_.ceiling, host_state_.worker_memory)};
}

/// A job that room has been kept for has waited its turn, and must not lose that room for want of CPU.
Admission Admitter::admit(const Candidate& candidate) const {
  const Admission admission = admit_by_memory_and_time(candidate);
  const bool is_exempt = (candidate.process != nullptr && candidate.process->busy()) ||
                         (host_state_.reservation && host_state_.reservation->handler == candidate.handler);
  return admission != Admission::fits || is_exempt || cpu_.admits(candidate.handler) ? admission : Admission::no_cpu;
}

Admission Admitter::admit_by_memory_and_time(const Candidate& candidate) const {
  const HandlerState& handler_state = host_state_.handlers.at(candidate.handler);
  const TrackedProcess* process = candidate.process;
  const auto& size = candidate.size;
  const Bytes declared = size && !size->is_seen ? size->bytes : handler_state.declared;
  const auto most = least_of(host_state_.ceiling, host_state_.worker_memory);
  if (declared > Bytes{} && most && declared > *most) return Admission::too_large;
  const auto duration = handler_state.profile.duration();
  if (host_state_.stop_at && duration && now_ + *duration > *host_state_.stop_at) return Admission::too_long;
  if (is_crowded_out(declared, host_state_.recent_capacity)) return Admission::crowded_out;

  const Bytes needed = expected(candidate.handler, size) + candidate.buffers;
  if (const auto& reservation = host_state_.reservation; reservation && !candidate.urgent) {
    const bool is_reserved_for =
        reservation->handler == candidate.handler && reservation->size == size && (!reservation->alone || busy_ == 0);
    const auto left = is_reserved_for ? std::nullopt : left_beside(*reservation, process);
    if (left && std::max(needed, process != nullptr ? process->used : Bytes{}) > *left) return Admission::room_is_kept;
  }
  if (runs_alone_ != nullptr) return Admission::no_room;
  if (candidate.alone || (!size && must_run_alone(candidate.handler))) {
    if (busy_ > 0) return Admission::no_room;
  } else if (process != nullptr && process->busy()) {
    return Admission::fits;
  }
  if (host_state_.max_busy && busy_ >= *host_state_.max_busy) return Admission::no_room;

  const Bytes held = candidate.freed + (process != nullptr ? process->used : Bytes{});
  if (!host_state_.capacity || needed - held <= *room()) return Admission::fits;
  // With the host to itself a job always starts, so that a measurement can never stop the work that would mend it.
  const bool has_host = busy_ == 0 && (used_ == held || (size && size->is_seen));
  return has_host && !is_crowded_out(declared, host_state_.capacity) ? Admission::fits : Admission::no_room;
}

}  // namespace queue
