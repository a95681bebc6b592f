// The moments at which a schedule fires.
#pragma once

#include <cctz/time_zone.h>

#include <chrono>
#include <optional>
#include <string>

#include "core/wall_time.hpp"
#include "schedules/cron.hpp"
#include "schedules/definition.hpp"

namespace queue {

inline constexpr std::chrono::milliseconds shortest_interval{100};

/// By its name in tzdata. Throws InputError.
[[nodiscard]] cctz::time_zone zone_named(const std::string& name);

class Timing {
 public:
  /// Throws InputError.
  explicit Timing(const WrittenTiming& written);

  /// The first firing later than that time, if there is one before the year 2200.
  [[nodiscard]] std::optional<WallTime> next_after(WallTime time) const;

  /// The last firing that is later than `after` and no later than `until`.
  [[nodiscard]] std::optional<WallTime> last_between(WallTime after, WallTime until) const;

 private:
  std::optional<Cron> cron_;
  cctz::time_zone zone_;
  std::chrono::milliseconds every_{};  ///< counted from 1970, so that no restart moves the firings
};

}  // namespace queue
