#include "schedules/definition.hpp"

namespace queue {

ScheduleDefinition definition_of(const ScheduleConfig& schedule) {
  ScheduleDefinition definition;
  definition.cron = schedule.cron;
  definition.timezone = schedule.timezone;
  if (schedule.every) definition.every_ms = whole_ms(*schedule.every) * 1ms;
  definition.handler = schedule.handler;
  definition.workflow = schedule.workflow;
  definition.overlap = schedule.overlap;
  for (const auto& [key, text] : schedule.push_options)
    definition.options.insert(definition.options.end(), {key, text});
  return definition;
}

std::string timing_text(const WrittenTiming& timing) {
  if (!timing.cron) return "every " + format_duration(timing.every_ms.value_or(0ms));
  return *timing.cron + " (" + timing.timezone.value_or("UTC") + ")";
}

}  // namespace queue
