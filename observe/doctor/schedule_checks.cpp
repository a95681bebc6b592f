#include <fmt/core.h>

#include "core/text.hpp"
#include "observe/doctor/diagnosis.hpp"

namespace queue {
namespace {

/// Far longer than a flood of firings takes.
constexpr Duration lateness_to_report = 1min;

}  // namespace

Findings check_firings(const SchedulesStatus& status) {
  Findings findings;
  if (status.late_ms * 1ms > lateness_to_report) {
    findings.push_back({Severity::problem, "schedule_late",
                        fmt::format("A schedule has been due for {}.", format_duration(status.late_ms * 1ms)),
                        "Only a running `queue work` fires schedules; if there is one, its log has the cause."});
  }
  for (const ScheduleView& schedule : status.failing) {
    findings.push_back(
        {Severity::problem, "schedule_failing",
         fmt::format("Schedule {} could not fire: {}.", excerpt(schedule.name), schedule.error.value_or("")),
         fmt::format("`queue schedule list` shows the {} in this state.", counted(status.failing_count, "schedule"))});
  }
  for (const ScheduleView& schedule : status.configured) {
    if (!schedule.skipping || !schedule.last_id) continue;
    findings.push_back({Severity::warning, "schedule_skipping",
                        fmt::format("Schedule {} skipped its last firing, as {} was unfinished.",
                                    excerpt(schedule.name), *schedule.last_id),
                        "Fire it less often, give its job a timeout, or set overlap = true."});
  }
  return findings;
}

}  // namespace queue
