#include "admission/shed.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "admission/admitter.hpp"

namespace queue {
namespace {

/// A sole job is ended only when the container really is about to run out, however large the headroom is set.
constexpr Bytes last_margin = 16_MiB;
/// The kernel acts before the last page is gone, however small the headroom is set.
constexpr Bytes least_margin = 4_MiB;

bool is_growing(const TrackedProcess& tracked) { return tracked.quiet < 100ms; }

class Shedding {
 public:
  Shedding(const HostState& host_state, Instant now) : host_state_(host_state), now_(now) {
    for (std::size_t index = 0; index < host_state.processes().size(); ++index) {
      const TrackedProcess& tracked = host_state.processes()[index];
      const auto& limit = host_state.handlers.at(tracked.handler).limit;
      if (tracked.worker == 0 || tracked.pid == 0) continue;
      if (tracked.kill_reason != KillReason::none) {
        freed_ += tracked.used;
      } else if (limit && tracked.used > *limit) {
        kill(index, KillReason::over_limit, *limit);
      } else {
        (tracked.busy() ? busy_ : idle_).push_back(index);
      }
    }
    const auto by_start = [&](std::size_t index) { return host_state.processes()[index].started; };
    std::ranges::sort(busy_, std::less(), by_start);
    std::ranges::sort(idle_, std::greater(), by_start);
  }

  /// Idle warm processes go first, the longest idle before the others.
  void evict_until(Bytes needed) {
    while (freed_ < needed && !idle_.empty()) kill_last(idle_, KillReason::evicted);
  }

  /// A process of the wanted handler is left for a moment, since its own worker may take the job. That takes longer
  /// while a large payload is on its way.
  void make_room(const MemoryReservation& wanted, const Admitter& admitter) {
    const bool may_be_fetched = wanted.buffers > Bytes{} && host_state_.buffers.promised >= wanted.buffers;
    const Duration moment = may_be_fetched ? 5s : 250ms;
    const auto may_take_it = [&](std::size_t index) {
      const TrackedProcess& tracked = host_state_.processes()[index];
      return tracked.handler == wanted.handler && (!tracked.at_rest(now_) || now_ - wanted.since < moment);
    };
    if (std::ranges::any_of(idle_, may_take_it)) return;
    Bytes idle = freed_;
    for (const std::size_t index : idle_) idle += host_state_.processes()[index].used;
    const Bytes lacking = admitter.takes(candidate_of(wanted)) - admitter.room().value_or(Bytes{});
    // Evict only if the wanted job can then start; else a warm process would be lost for nothing.
    if (lacking <= idle || admitter.busy() == 0) evict_until(lacking);
  }

  /// A worker's idle warm processes give way to its job.
  void fit_workers_in(Bytes worker_memory) {
    std::map<int, Bytes> held;
    for (const std::size_t index : busy_) {
      const TrackedProcess& tracked = host_state_.processes()[index];
      held[tracked.worker] += std::max(tracked.used, host_state_.handlers.at(tracked.handler).known_peak());
    }
    std::erase_if(idle_, [&](std::size_t index) {
      const TrackedProcess& tracked = host_state_.processes()[index];
      const auto sum = held.find(tracked.worker);
      if (sum == held.end() || (sum->second += tracked.used) <= worker_memory) return false;
      kill(index, KillReason::evicted, {});
      return true;
    });
  }

  /// Freeing only what is lacking would leave the jobs that still grow to take it at once, faster than can be watched.
  void shed_until(Bytes needed, Bytes limit) {
    if (freed_ >= needed) return;
    const Forecast forecast(host_state_, now_);
    while (busy_.size() > 1) {
      const Bytes lacking = needed + std::min(growth_under_way(forecast), limit / 4) - freed_;
      if (lacking <= Bytes{}) return;
      shed_cheapest(lacking);
    }
  }

  void shed_one() {
    if (kills_.empty() && freed_ == Bytes{} && busy_.size() > 1) kill_last(busy_, KillReason::shed);
  }

  /// Ending a small job helps only if it is filling something that its processes do not show, such as a tmpfs.
  void end_sole_job(Bytes needed, const Strain& strain) {
    if (freed_ >= needed || busy_.size() != 1) return;
    const TrackedProcess& tracked = host_state_.processes()[busy_[0]];
    if (tracked.used <= last_margin && strain.fall_outside <= 256_KiB) return;
    // Jobs that share a process may well fit when fewer run at once.
    tracked.jobs > 1 ? kill(busy_[0], KillReason::shed, {}) : kill(busy_[0], KillReason::exhausted, strain.limit);
  }

  [[nodiscard]] const std::vector<Kill>& kills() const { return kills_; }

 private:
  void kill(std::size_t index, KillReason kill_reason, Bytes bound) {
    kills_.push_back({index, kill_reason, bound});
    freed_ += host_state_.processes()[index].used;
  }

  /// What the growing processes that could be shed are expected to add.
  [[nodiscard]] Bytes growth_under_way(const Forecast& forecast) const {
    Bytes growth;
    for (const std::size_t index : std::span(busy_).subspan(1)) {
      const TrackedProcess& tracked = host_state_.processes()[index];
      if (is_growing(tracked)) growth += forecast.of(tracked).usual - tracked.used;
    }
    return growth;
  }

  /// The seconds of work that would have to be done again, for each byte of `lacking` that is won. All that a growing
  /// process holds counts as won, since it would go on to take what others free.
  [[nodiscard]] double cost_of_shedding(const TrackedProcess& tracked, Bytes lacking) const {
    constexpr Duration restart = 100ms;
    // A job that has been shed before, or that keeps to what its push declared, is spared where that is not too dear.
    constexpr int sparing = 4;
    const Duration half_a_job = host_state_.handlers.at(tracked.handler).profile.duration().value_or(0s) / 2;
    const Duration age = std::max(elapsed(tracked.started, now_), tracked.jobs > 1 ? half_a_job : 0s);
    const bool is_spared =
        tracked.size && (tracked.size->is_seen || tracked.used <= tracked.base + tracked.size->bytes);
    const Bytes won = is_growing(tracked) ? tracked.used : std::min(tracked.used, lacking);
    return in_seconds(age + restart) * std::max(tracked.jobs, 1) * (is_spared ? sparing : 1) /
           static_cast<double>(std::max(won, 1_MiB).count);
  }

  /// The oldest is left, so that something always finishes.
  void shed_cheapest(Bytes lacking) {
    const auto cheapest = std::ranges::min_element(busy_.begin() + 1, busy_.end(), {}, [&](std::size_t index) {
      return cost_of_shedding(host_state_.processes()[index], lacking);
    });
    kill(*cheapest, KillReason::shed, {});
    busy_.erase(cheapest);
  }

  void kill_last(std::vector<std::size_t>& processes, KillReason kill_reason) {
    kill(processes.back(), kill_reason, {});
    processes.pop_back();
  }

  const HostState& host_state_;
  Instant now_;
  std::vector<std::size_t> busy_;
  std::vector<std::size_t> idle_;
  std::vector<Kill> kills_;
  Bytes freed_;  ///< by processes that have been killed and are not gone yet
};

/// Nothing says where the growth of a job that has passed its handler's known peak will stop.
bool has_job_past_known_peak(const HostState& host_state) {
  return std::ranges::any_of(host_state.processes(), [&](const TrackedProcess& tracked) {
    const Bytes known =
        tracked.size ? tracked.base + tracked.size->bytes : host_state.handlers.at(tracked.handler).known_peak();
    return tracked.busy() && tracked.used > known + known / 20;
  });
}

}  // namespace

bool PressureWatch::is_high(std::optional<Duration> stalled, Instant now) {
  constexpr double high_share = 0.3;
  constexpr int readings_in_a_row = 3;
  const auto before = std::exchange(stalled_, stalled);
  const Duration span = elapsed(std::exchange(read_at_, now), now);
  const bool high = stalled && before && in_seconds(*stalled - *before) > high_share * in_seconds(span);
  high_readings_ = high ? high_readings_ + 1 : 0;
  return high && high_readings_ % readings_in_a_row == 0;
}

Bytes shed_margin(Bytes headroom, int busy) {
  const Bytes margin = std::max(headroom / 2, least_margin);
  return busy > 1 ? margin : std::min(margin, last_margin);
}

std::vector<Kill> decide_kills(const HostState& host_state, const Strain& strain, Instant now) {
  Shedding shedding(host_state, now);
  if (host_state.worker_memory) shedding.fit_workers_in(*host_state.worker_memory);
  if (host_state.reservation && host_state.capacity)
    shedding.make_room(*host_state.reservation, Admitter(host_state, now));
  if (strain.available) {
    // A kill takes until the next reading to show, so growth that is not accounted for is carried forward.
    const bool is_accounted_for = std::max(strain.fall, strain.leap) == strain.fall_outside ||
                                  (!has_job_past_known_peak(host_state) && Admitter(host_state, now).is_sure_to_fit());
    const Bytes coming = is_accounted_for ? strain.fall_outside : strain.fall;
    const Bytes margin = shed_margin(strain.headroom, 2);
    const Bytes lacking = margin + std::max(coming, is_accounted_for ? Bytes{} : strain.leap) * 2 - *strain.available;
    shedding.evict_until(lacking);
    shedding.shed_until(lacking, strain.limit);
    shedding.end_sole_job(shed_margin(strain.headroom, 1) + coming - *strain.available, strain);
  }
  if (strain.under_pressure) shedding.shed_one();
  return shedding.kills();
}

}  // namespace queue
