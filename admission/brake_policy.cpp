#include "admission/brake_policy.hpp"

#include <algorithm>
#include <cmath>

namespace queue {

Bytes leap_after(Bytes leap, Bytes fall, Bytes own_growth) {
  const Bytes remembered = fall > Bytes{} ? leap - leap / 32 : leap / 2;
  return std::max(std::max(fall, remembered) - own_growth, Bytes{});
}

bool decide_brake(const BrakeSnapshot& memory) {
  // A shortage that the last look has seen and let be is no news.
  return memory.available < memory.at_look - 1_MiB && memory.available - memory.leap * 2 < memory.margin;
}

std::optional<Duration> time_to_next_reading(Bytes above_margin, int cpus, Duration cost) {
  // About as fast as one CPU can fill huge pages.
  constexpr Bytes fastest_a_second = 8_GiB;
  // Jobs that starve the supervisor of CPU can put a look off for this long.
  constexpr Duration between_looks = 500ms;
  constexpr int rest_over_cost = 15;
  const double seconds = static_cast<double>(above_margin.count) / static_cast<double>((fastest_a_second * cpus).count);
  const Duration safe(std::llround(seconds * 1e6));
  if (safe > between_looks) return std::nullopt;
  return std::max<Duration>({safe, 1ms, std::min<Duration>(cost * rest_over_cost, 25ms)});
}

}  // namespace queue
