// A host with room for 400 MiB of handlers, and a clock that the test moves.
#pragma once

#include <vector>

#include "admission/admitter.hpp"
#include "admission/learning.hpp"
#include "admission/shared_memory.hpp"
#include "admission/shed.hpp"

namespace queue {

struct SmallHost {
  static constexpr std::size_t small = 0;
  static constexpr std::size_t large = 1;
  static constexpr Bytes headroom = 32_MiB;
  using Kills = std::vector<Kill>;

  SharedMemory shared_memory;
  HostState& host_state = *shared_memory.lock();
  Instant now = Instant{} + 1h;

  SmallHost() { host_state.capacity = host_state.recent_capacity = host_state.ceiling = 400_MiB; }

  /// `count` more jobs of the handler have ended at this size.
  void learn(std::size_t handler, Bytes size, int count = 1, Duration pause = {}) {
    HandlerState& handler_state = host_state.handlers.at(handler);
    for (int job = 0; job < count; ++job) learn_from_exec(handler_state, {.pause = pause, .peak = size}, {});
    handler_state.profile.jobs += count;
  }

  /// All jobs of the handler have had this size.
  void measure(std::size_t handler, Bytes peak) {
    host_state.handlers.at(handler).profile = {};
    learn(handler, peak, 5);
  }

  TrackedProcess& start(std::size_t handler, Bytes used = {}, int jobs = 1) {
    now += 1ms;
    TrackedProcess& tracked = *host_state.track(static_cast<int>(host_state.last_serial) + 1, handler, now);
    tracked.pid = tracked.worker;
    tracked.jobs = jobs;
    note_use(tracked, used, {}, now);
    return tracked;
  }

  /// Time passes in which no process grows.
  void rest(Duration span) {
    now += span;
    for (TrackedProcess& tracked : host_state.processes()) note_steady(tracked, span, false, now);
  }

  [[nodiscard]] Admitter admitter() const { return {host_state, now}; }
  [[nodiscard]] Admission admit(const Candidate& candidate) const { return admitter().admit(candidate); }

  /// Starts jobs while they fit, and returns how many run.
  int fill(std::size_t handler, int most = 100) {
    for (; most > 0 && admit({handler}) == Admission::fits; --most) start(handler, 1_MiB);
    return admitter().busy();
  }

  [[nodiscard]] Kills kills(Strain strain) const {
    strain.headroom = headroom;
    return decide_kills(host_state, strain, now);
  }
};

}  // namespace queue
