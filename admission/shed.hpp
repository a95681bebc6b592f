// Which handler processes to kill so that the kernel does not have to: a pure decision.
#pragma once

#include <optional>
#include <vector>

#include "admission/host_state.hpp"

namespace queue {

struct Strain {
  std::optional<Bytes> available;
  Bytes limit;
  Bytes fall;          ///< of `available` by the next reading, at the pace since the last
  Bytes fall_outside;  ///< the part of `fall` that is not in the handlers' processes
  Bytes leap;          ///< the most that `available` has lately fallen between two of the brake's readings
  Bytes headroom;
  bool under_pressure = false;  ///< tasks have been stalling on memory for some time
};

/// Tells lasting memory pressure from the kernel's running total of stalled time.
class PressureWatch {
 public:
  /// Whether it is time for another reading.
  [[nodiscard]] bool is_due(Instant now) const { return now - read_at_ >= 1s; }
  /// True once for each spell of pressure that is long enough.
  [[nodiscard]] bool is_high(std::optional<Duration> stalled, Instant now);

 private:
  std::optional<Duration> stalled_;
  Instant read_at_;
  int high_readings_ = 0;
};

struct Kill {
  std::size_t tracked = 0;  ///< the index in `HostState::process_table`
  KillReason kill_reason = KillReason::none;
  Bytes bound;
  bool operator==(const Kill&) const = default;
};

/// With less than this free, one of `busy` processes is killed.
[[nodiscard]] Bytes shed_margin(Bytes headroom, int busy);

[[nodiscard]] std::vector<Kill> decide_kills(const HostState& host_state, const Strain& strain, Instant now);

}  // namespace queue
