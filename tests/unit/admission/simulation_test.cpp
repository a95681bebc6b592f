#include <algorithm>
#include <deque>
#include <random>

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

/// Jobs that idle, grow to a peak and hold it, on a host that takes them in order as the store does.
class Simulation : public SmallHost {
 public:
  enum class Load : std::uint8_t { burst, ramp, trickle };

  Simulation(unsigned seed, Load load, bool declared) : dice_(seed) {
    for (std::size_t handler = 0; handler < sizes_.size(); ++handler) {
      sizes_.at(handler) = 1_MiB * (handler == large ? pick(200, 380) : pick(5, 130));
      if (declared) host_state.handlers.at(handler).declared = sizes_.at(handler);
    }
    Instant due = now;
    for (int left = 60; left > 0; --left) {
      due += 1ms * (load == Load::burst ? 0 : pick(0, load == Load::ramp ? 10 * left : 1500));
      const auto handler = static_cast<std::size_t>(pick(0, 2));
      waiting_.push_back(
          {due, handler, sizes_.at(handler) * pick(60, 100) / 100, pick(0, 1) * pick(0, 150), pick(1, 80)});
    }
  }

  /// Ten milliseconds. Returns whether there is work left.
  bool step() {
    now += 10ms;
    grow();
    const Bytes left = *host_state.capacity + headroom - used();
    const Bytes fall = std::max(std::exchange(available, left) - left, {});
    for (const Kill& kill : kills({.available = left, .fall = fall})) put_back(kill);
    start_what_fits();
    return !waiting_.empty() || !running_.empty();
  }

  Bytes available;
  int shed = 0;
  int failed = 0;
  Duration longest_wanted{};

 private:
  struct Work {
    Instant due;
    std::size_t handler = 0;
    Bytes peak;
    int idle_steps = 0;
    int least_steps = 0;
    int steps = 0;
    std::optional<OwnSize> size;
  };

  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(dice_); }

  [[nodiscard]] Bytes used() const {
    Bytes sum;
    for (const TrackedProcess& tracked : host_state.processes()) sum += tracked.used;
    return sum;
  }

  void grow() {
    for (auto& [tracked, work] : running_) {
      const int growing = std::max(0, ++work.steps - work.idle_steps);
      const Bytes held = std::min(work.peak, 1_MiB + 3_MiB * growing);
      if (!is_growth(held, tracked->grew_to)) note_steady(*tracked, 10ms, false, now);
      note_use(*tracked, held, {}, now);
    }
    std::erase_if(running_, [&](const auto& each) {
      const auto& [tracked, work] = each;
      if (tracked->used < work.peak || work.steps < work.idle_steps + work.least_steps) return false;
      learn(work.handler, tracked->peak, 1, tracked->pause);
      host_state.untrack(*tracked);
      return true;
    });
  }

  void put_back(const Kill& kill) {
    TrackedProcess& tracked = host_state.process_table.at(kill.tracked);
    Work work = running_.extract(&tracked).mapped();
    ++(kill.kill_reason == KillReason::shed ? shed : failed);
    tracked.kill_reason = kill.kill_reason;
    learn_from_cut_short(host_state.handlers.at(work.handler), tracked);
    work.size = {size_for_next_start(tracked), true};
    host_state.untrack(tracked);
    work.steps = 0;
    waiting_.push_front(work);
  }

  void start_what_fits() {
    for (auto work = waiting_.begin(); work != waiting_.end() && work->due <= now && running_.size() < 8;) {
      if (admit({.handler = work->handler, .size = work->size}) != Admission::fits) {
        if (!host_state.reservation)
          host_state.reservation = {.handler = work->handler, .since = now + 1us, .size = work->size};
        ++work;
        continue;
      }
      if (host_state.reservation && host_state.reservation->handler == work->handler &&
          host_state.reservation->size == work->size) {
        longest_wanted = std::max(longest_wanted, elapsed(host_state.reservation->since, now));
        host_state.reservation.reset();
      }
      TrackedProcess& tracked = start(work->handler);
      if (work->size) tracked.add_size(*work->size);
      running_.emplace(&tracked, *work);
      work = waiting_.erase(work);
    }
  }

  std::mt19937 dice_;
  std::array<Bytes, 3> sizes_;
  std::deque<Work> waiting_;
  std::map<TrackedProcess*, Work> running_;
};

TEST_CASE("Under bursts, ramps and trickles memory never runs out, nothing starves and every job finishes") {
  using enum Simulation::Load;
  const auto seed = GENERATE(range(1U, 6U));
  const auto load = GENERATE(burst, ramp, trickle);
  const bool declared = GENERATE(true, false);
  CAPTURE(seed, load, declared);
  Simulation host(seed, load, declared);
  const Instant give_up = host.now + 5min;
  Bytes least = 1_GiB;
  while (host.now < give_up && host.step()) least = std::min(least, host.available);
  CHECK(host.now < give_up);
  CHECK(least >= (declared ? Simulation::headroom : Bytes{}));
  CHECK(host.failed == 0);
  CHECK(host.shed <= (declared ? 0 : 15));
  CHECK(host.longest_wanted < 8s);  // two of the longest jobs
}

}  // namespace
}  // namespace queue
