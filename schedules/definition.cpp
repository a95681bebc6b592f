#include "schedules/definition.hpp"

#include "frameworks/routing.hpp"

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

void add_class_options(const Config& config, ScheduleDefinition& definition, std::string payload) {
  if (!definition.handler) return;
  NewJob job{.handler = *definition.handler, .payload = std::move(payload)};
  add_class_options(config, job);
  std::vector<std::string>& pairs = definition.options;
  const auto add = [&pairs](const std::string& key, const std::string& text) {
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
      if (pairs[at] == key) return;
    }
    pairs.insert(pairs.end(), {key, text});
  };
  const PushOptions& options = job.options;
  if (options.group) add("group", *options.group);
  if (options.concurrency_group) add("concurrency_group", *options.concurrency_group);
  if (options.cost) add("cost", std::to_string(*options.cost));
  if (options.tokens) add("tokens", std::to_string(*options.tokens));
  if (options.memory) add("memory", std::to_string(options.memory->count) + "B");
  if (options.priority) add("priority", std::to_string(*options.priority));
}

std::string timing_text(const WrittenTiming& timing) {
  if (!timing.cron) return "every " + format_duration(timing.every_ms.value_or(0ms));
  return *timing.cron + " (" + timing.timezone.value_or("UTC") + ")";
}

}  // namespace queue
