// Schedules as users see them; schedules/lua/inspect.lua writes this. Times are Unix milliseconds.
#pragma once

#include <cstdint>

#include "schedules/definition.hpp"

namespace queue {

struct ScheduleView : ScheduleDefinition {
  std::string name;
  std::string source;                      ///< "config", or "store" for one that was set at run time
  std::int64_t after_ms = 0;               ///< every firing up to here has been dealt with
  std::optional<std::int64_t> next_at_ms;  ///< in the past while it is overdue
  std::optional<std::string> last_id;      ///< of the latest job or run that it made, with that firing's time
  std::optional<std::int64_t> last_at_ms;
  std::int64_t fired = 0;
  std::int64_t skipped = 0;
  std::int64_t failed = 0;
  bool skipping = false;             ///< its latest firing was skipped
  std::optional<std::string> error;  ///< why its latest firing failed
};
BOOST_DESCRIBE_STRUCT(ScheduleView, (ScheduleDefinition),
                      (name, source, after_ms, next_at_ms, last_id, last_at_ms, fired, skipped, failed, skipping,
                       error))

/// Of a bounded size, however many schedules there are.
struct SchedulesStatus {
  std::int64_t count = 0;
  std::int64_t failing_count = 0;
  std::int64_t fired = 0;  ///< by all that there ever were, like the next two
  std::int64_t skipped = 0;
  std::int64_t failed = 0;
  std::int64_t late_ms = 0;              ///< how long the earliest that is due has waited for a supervisor
  std::vector<ScheduleView> configured;  ///< the first few, like the next
  std::vector<ScheduleView> failing;
};
BOOST_DESCRIBE_STRUCT(SchedulesStatus, (), (count, failing_count, fired, skipped, failed, late_ms, configured, failing))

[[nodiscard]] JsonObject to_json(const ScheduleView& schedule);
[[nodiscard]] JsonObject to_json(const SchedulesStatus& status);

}  // namespace queue
