#include "cli/commands/schedule/text.hpp"

#include <fmt/core.h>

#include "cli/output/job_cells.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

TableCell schedule_note(const ScheduleView& schedule) {
  if (schedule.error) return {*schedule.error, Tone::bad};
  if (!schedule.skipping) return "";
  return {schedule.last_id ? "skipped for " + *schedule.last_id : "skipped for its key", Tone::warning};
}

}  // namespace

std::string schedules_text(const std::vector<ScheduleView>& schedules) {
  const auto time_if_any = [](const std::optional<std::int64_t>& at) { return at ? time_cell(*at) : ""; };
  Table table{"SCHEDULE", "WHEN",  "HANDLER", "WORKFLOW", "SOURCE", "NEXT",
              "LAST",     "FIRED", "SKIPPED", "FAILED",   "NOTE"};
  for (const ScheduleView& each : schedules) {
    table.add({each.name, timing_text(each), each.handler.value_or(""), each.workflow.value_or(""), each.source,
               time_if_any(each.next_at_ms), time_if_any(each.last_at_ms), each.fired, each.skipped, each.failed,
               schedule_note(each)});
  }
  return table.text();
}

std::string schedules_status_text(const SchedulesStatus& status) {
  if (status.count == 0) return "";
  std::vector<ScheduleView> shown = status.configured;
  for (const ScheduleView& schedule : status.failing) {
    if (schedule.source != "config") shown.push_back(schedule);
  }
  const std::int64_t others = status.count - std::ssize(shown);
  std::string text = '\n' + schedules_text(shown);
  if (others <= 0) return text;
  return text +
         fmt::format("`queue schedule list` has {}.\n", counted(others, shown.empty() ? "schedule" : "more schedule"));
}

std::string no_such_schedule(const std::string& name, const Config& config) {
  if (config.schedules.contains(name)) {
    return fmt::format("schedule {} is in this config, but no supervisor has read that yet", excerpt(name));
  }
  return fmt::format("there is no schedule {}{}", excerpt(name), did_you_mean_key(name, config.schedules));
}

}  // namespace queue
