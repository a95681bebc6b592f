#include "admission/gate.hpp"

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

Gate::Gate(const Books& books, Instant now) : books_(books), now_(now) {
  for (const Cell& cell : books.cells()) {
    if (!cell.busy()) continue;
    Live& live = live_[cell.handler];
    Bytes& peak = now - cell.grew < guess_half_life ? live.rising_peak : live.steady_peak;
    peak = std::max(peak, cell.peak);
    live.steady_since = std::min(live.steady_since, cell.grew);
    ++busy_;
  }
  const auto is_guessed = [&](const Cell& cell) { return cell.busy() && books.handlers.at(cell.handler).is_unknown(); };
  for (const Cell& cell : books.cells()) committed_ += is_guessed(cell) ? Bytes{} : commitment(cell);
  if (const auto& capacity = books.capacity) {
    guess_ = std::min({std::max(scaled(*capacity - committed_, guessed_share), smallest_guess),
                       scaled(*capacity, guessed_share), books.worker_memory.value_or(largest_guess), largest_guess});
  }
  for (const Cell& cell : books.cells()) {
    if (is_guessed(cell)) committed_ += commitment(cell);
    used_ += cell.used;
    if (cell.at_rest(now)) at_rest_ += cell.used;
    if (cell.busy() && (cell.alone || must_run_alone(cell.handler))) runs_alone_ = &cell;
  }
}

Bytes Gate::expected(std::size_t handler) const {
  const HandlerBook& book = books_.handlers.at(handler);
  const auto found = live_.find(handler);
  const Live live = found != live_.end() ? found->second : Live{.steady_since = now_};
  const Bytes seen = std::max(book.known_peak(), live.steady_peak);
  // A job that is well past all that was seen, and still growing, is not about to stop.
  Bytes peak = std::max(seen, scaled(live.rising_peak, live.rising_peak > scaled(seen, 1.25) ? 1.5 : 1));
  if (book.is_unknown()) {
    const double halvings = in_seconds(elapsed(live.steady_since, now_)) / in_seconds(guess_half_life) - 1;
    peak = std::max(peak, scaled(guess_, std::exp2(-std::max(halvings, 0.0))));
  }
  return std::max(book.declared, std::min(peak, book.limit.value_or(peak)));
}

std::optional<Bytes> Gate::room() const {
  return books_.capacity ? std::optional(*books_.capacity - committed_) : std::nullopt;
}

/// An idle warm process is admitted afresh for what its next job adds.
Bytes Gate::commitment(const Cell& cell) const {
  return cell.busy() ? std::max(cell.used, expected(cell.handler)) : cell.used;
}

/// With not even the headroom free, any job would only be ended again. A pool too small to ever have it free must run.
bool Gate::is_crowded_out(const HandlerBook& book, const std::optional<Bytes>& capacity) const {
  constexpr Bytes smallest_roomy_pool = 16_MiB;
  return capacity && book.declared > *capacity && (book.declared > Bytes{} || books_.ceiling > smallest_roomy_pool);
}

/// A warm process that outgrows a worker is replaced instead.
bool Gate::must_run_alone(std::size_t handler) const {
  const HandlerBook& book = books_.handlers.at(handler);
  return !book.warm && books_.worker_memory && book.known_peak() > *books_.worker_memory;
}

/// Later jobs may use what the wanted one will not need, so it starts as soon as those that were before it have ended.
bool Gate::leaves_room_for(const Wanted& wanted, const Candidate& candidate) const {
  if (wanted.alone || must_run_alone(wanted.handler)) return false;
  if (!books_.capacity) return true;
  Bytes taken = std::max(expected(candidate.handler), candidate.process != nullptr ? candidate.process->used : Bytes{});
  for (const Cell& cell : books_.cells()) {
    if (cell.busy() && cell.started >= wanted.since && &cell != candidate.process) taken += commitment(cell);
  }
  return taken + expected(wanted.handler) <= *books_.capacity;
}

Admission Gate::admit(const Candidate& candidate) const {
  const HandlerBook& book = books_.handlers.at(candidate.handler);
  const Cell* process = candidate.process;
  const auto exceeds = [&](const std::optional<Bytes>& bound) {
    return book.declared > Bytes{} && bound && book.declared > *bound;
  };
  if (exceeds(books_.ceiling) || exceeds(books_.worker_memory)) return Admission::too_large;
  const auto duration = book.profile.duration();
  if (books_.stop_at && duration && now_ + *duration > *books_.stop_at) return Admission::too_long;
  if (is_crowded_out(book, books_.recent_capacity)) return Admission::crowded_out;

  if (const auto& wanted = books_.wanted; wanted && !candidate.urgent) {
    const bool is_wanted = wanted->handler == candidate.handler && (!wanted->alone || busy_ == 0);
    if (!is_wanted && !leaves_room_for(*wanted, candidate)) return Admission::room_is_kept;
  }
  if (runs_alone_ != nullptr) return Admission::no_room;
  if (candidate.alone || must_run_alone(candidate.handler)) {
    if (busy_ > 0) return Admission::no_room;
  } else if (process != nullptr && process->busy()) {
    return Admission::fits;
  }
  if (books_.most_busy && busy_ >= *books_.most_busy) return Admission::no_room;

  const Bytes held = candidate.freed + (process != nullptr ? process->used : Bytes{});
  if (!books_.capacity || expected(candidate.handler) - held <= *room()) return Admission::fits;
  // With the host to itself a job always starts, so that a measurement can never stop the work that would mend it.
  return busy_ == 0 && used_ == held && !is_crowded_out(book, books_.capacity) ? Admission::fits : Admission::no_room;
}

}  // namespace queue
