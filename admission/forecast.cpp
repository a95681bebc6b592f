#include "admission/forecast.hpp"

#include <algorithm>
#include <cmath>

#include "admission/buffer_room.hpp"

namespace queue {
namespace {

// An unknown handler is first taken to need this share of what the known ones leave, so that a small host starts two
// of its jobs, and a busy one still tries it.
constexpr double guessed_share = 0.4;
constexpr Bytes smallest_guess = 32_MiB;
constexpr Bytes largest_guess = 1_GiB;
/// For each job of a process that runs several.
constexpr Bytes largest_guess_for_share = 64_MiB;
// A guess halves this often, once one of the handler's jobs has gone that long without growing.
constexpr Duration guess_half_life = 500ms;

Bytes scaled(Bytes size, double factor) { return {std::llround(static_cast<double>(size.count) * factor)}; }

Bytes faded(Bytes guess, Duration steady_for) {
  return scaled(guess, std::exp2(-std::max(in_seconds(steady_for) / in_seconds(guess_half_life) - 1, 0.0)));
}

/// Sizes within this of each other count as alike.
Bytes a_bit_over(Bytes size) { return size + size / 4; }

/// A job that is well past all that was seen, and still growing, is not about to stop.
Bytes heading_for(Bytes rising, Bytes seen) { return rising > a_bit_over(seen) ? rising + rising / 2 : rising; }

/// Allocators waste some of what jobs that overlap free, and a process that is shed for that loses all its jobs.
Bytes with_slack(Bytes share, int jobs) { return share * jobs + share * (jobs - 1) / 10; }

/// The sizes that a process may end at, each as likely as the others.
class Outlook {
 public:
  Outlook(Bytes floor, const std::optional<Bytes>& limit)
      : floor_(floor), limit_(std::max(floor, limit.value_or(Bytes{INT64_MAX}))) {}

  void add(Bytes size) {
    size = std::clamp(size, floor_, limit_);
    const auto above = static_cast<double>((size - floor_).count);
    ++count_;
    sum_ += above;
    squares_ += above * above;
    largest_ = std::max(largest_, size);
  }

  [[nodiscard]] bool is_empty() const { return count_ == 0; }

  [[nodiscard]] Need need() const {
    if (is_empty()) return Need::exactly(floor_);
    const double mean = sum_ / count_;
    return {floor_ + Bytes{std::llround(mean)}, largest_, std::max(0.0, squares_ / count_ - mean * mean)};
  }

 private:
  Bytes floor_;
  Bytes limit_;
  Bytes largest_;
  int count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

Forecast::Forecast(const HostState& host_state, Instant now) : host_state_(host_state), now_(now) {
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.busy() && !tracked.has_declared_job) note_live(tracked);
  }
  const auto is_guessed = [&](const TrackedProcess& tracked) {
    return tracked.busy() && !tracked.size && host_state.handlers.at(tracked.handler).is_unknown();
  };
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (!is_guessed(tracked)) total_ += of(tracked);
  }
  if (const auto& capacity = host_state.capacity) {
    guess_ =
        std::min({std::max(scaled(*capacity - total_.reserved(), guessed_share), smallest_guess),
                  scaled(*capacity, guessed_share), host_state.worker_memory.value_or(largest_guess), largest_guess});
  }
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (is_guessed(tracked)) total_ += of(tracked);
  }
}

void Forecast::note_live(const TrackedProcess& tracked) {
  Live& live = live_[tracked.handler];
  live.steady_since = std::min(live.steady_since, tracked.grew);
  if (host_state_.handlers.at(tracked.handler).has_own_slots && !tracked.booting) return;
  Bytes& peak = now_ - tracked.grew < guess_half_life ? live.rising_peak : live.steady_peak;
  peak = std::max(peak, tracked.peak);
  if (const Bytes size = tracked.peak - base_of(tracked); size > live.largest.size)
    live.largest = {size, tracked.pause};
}

Forecast::Live Forecast::live_of(std::size_t handler) const {
  const auto found = live_.find(handler);
  return found != live_.end() ? found->second : Live{.steady_since = now_};
}

Bytes Forecast::base_of(const TrackedProcess& tracked) const {
  if (!tracked.warm) return {};
  return tracked.most_jobs > 0 ? tracked.base
                               : std::max(tracked.used, host_state_.handlers.at(tracked.handler).profile.base);
}

/// For a process of a handler none of whose jobs has ended by itself.
Bytes Forecast::unmeasured_peak(std::size_t handler) const {
  const HandlerState& state = host_state_.handlers.at(handler);
  const Live live = live_of(handler);
  const Bytes seen = std::max({state.known_peak(), live.steady_peak, state.profile.sizes.surge()});
  const Bytes guess = state.is_unknown() ? faded(guess_, elapsed(live.steady_since, now_)) : Bytes{};
  return std::max({seen, heading_for(live.rising_peak, seen), guess});
}

/// A job is expected to end like one of the recent jobs that it could still turn out to be.
Need Forecast::of_sole_job(const TrackedProcess& tracked) const {
  const HandlerState& state = host_state_.handlers.at(tracked.handler);
  const RecentSizes& sizes = state.profile.sizes;
  const Bytes base = base_of(tracked);
  const Bytes reached = std::max(tracked.peak - base, {});
  const Bytes seen = tracked.size ? tracked.size->bytes : Bytes{};
  const auto [smallest, largest] = std::ranges::minmax(sizes.jobs(), {}, &RecentSizes::Job::size);

  // A size that was seen has had a quarter added.
  const Bytes at_least = std::max({reached, seen * 4 / 5, sizes.surge() * 4 / 5});
  const Bytes alike = a_bit_over(base + reached) - base;
  // Only a handler that has had jobs as small as this one shows that a job may stay so.
  const bool may_be_done = smallest.size <= alike;
  Outlook outlook(std::max({state.declared, tracked.used, base + seen}), state.limit);
  const auto consider = [&](const RecentSizes::Job& job) {
    const bool would_have_grown = may_be_done && job.size > alike && tracked.quiet > job.pause * 2 + 50ms;
    if (job.size >= at_least * 9 / 10 && !would_have_grown) outlook.add(base + job.size);
  };
  std::ranges::for_each(sizes.jobs(), consider);
  if (const auto beyond = live_of(tracked.handler).largest; beyond.size > a_bit_over(largest.size)) consider(beyond);
  if (outlook.is_empty() && tracked.quiet < guess_half_life) outlook.add(base + sizes.surge());

  const Need need = outlook.need();
  const Bytes heading = std::min(heading_for(tracked.peak, std::max(base + largest.size, base + seen)),
                                 state.limit.value_or(Bytes{INT64_MAX}));
  const bool is_past_all = now_ - tracked.grew < guess_half_life && heading > std::max(tracked.peak, need.usual);
  return is_past_all ? Need::exactly(std::max(heading, need.largest)) : need;
}

/// Each recent size is an average over the jobs of one process, so it already has their variety evened out.
Need Forecast::of_shares(const TrackedProcess& tracked, int jobs) const {
  const HandlerState& state = host_state_.handlers.at(tracked.handler);
  const RecentSizes& sizes = state.profile.sizes;
  const Bytes base = base_of(tracked);
  Bytes share = std::max(sizes.surge(), tracked.share_now());
  Bytes floor = state.declared;
  if (sizes.jobs().empty()) {
    floor = std::max(floor, std::min(unmeasured_peak(tracked.handler), state.limit.value_or(Bytes{INT64_MAX})));
    if (state.is_unknown())
      share = std::max(share, faded(std::min(guess_ / 2, largest_guess_for_share), tracked.quiet_in_all));
  }
  Outlook outlook(std::max({floor, tracked.used, base + share * jobs}), std::nullopt);
  // A share can include some of the base, the more so the fewer jobs it is from. So a later one from more replaces it.
  int fewest = 0;
  for (std::size_t age = 0; age < sizes.jobs().size(); ++age) {
    const RecentSizes::Job& job = sizes.at_age(age);
    if (job.at_once >= fewest) outlook.add(base + with_slack(job.size, jobs));
    fewest = std::max(fewest, std::min(job.at_once, jobs));
  }
  return outlook.need();
}

Bytes Forecast::shares_of(const TrackedProcess& tracked, int jobs) const {
  const HandlerState& state = host_state_.handlers.at(tracked.handler);
  if (!state.has_own_slots || jobs <= 0) return {};
  return of_shares(tracked, jobs + 1).usual - of_shares(tracked, 1).usual;
}

Need Forecast::by_profile(const TrackedProcess& tracked, int jobs) const {
  const HandlerState& state = host_state_.handlers.at(tracked.handler);
  if (state.has_own_slots) return of_shares(tracked, jobs);
  if (!state.profile.sizes.jobs().empty()) return of_sole_job(tracked);
  Outlook outlook(std::max(state.declared, tracked.used), state.limit);
  outlook.add(unmeasured_peak(tracked.handler));
  return outlook.need();
}

Need Forecast::of(const TrackedProcess& tracked) const {
  if (!tracked.busy()) return Need::exactly(tracked.used);
  const Need buffers = Need::exactly(result_to_come(tracked, host_state_.handlers.at(tracked.handler)));
  const int jobs = std::max(tracked.jobs, 1);
  if (!tracked.size) return by_profile(tracked, jobs) + buffers;

  // What the process holds already includes some of its sized jobs, so the others are reckoned without it.
  TrackedProcess without = tracked;
  without.used = std::max(base_of(tracked), tracked.rested);
  const int others = jobs - tracked.sized_jobs;
  Need need =
      (others > 0 ? of_shares(without, others) : Need::exactly(without.used)) + Need::exactly(tracked.size->bytes);
  const Need at_least = tracked.size->is_seen ? by_profile(tracked, jobs) : Need::exactly(tracked.used);
  if (at_least.usual > need.usual) need = at_least;
  return need + buffers;
}

}  // namespace queue
