#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/schedule/text.hpp"
#include "cli/output/output.hpp"
#include "cli/output/table.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "schedules/schedules.hpp"
#include "schedules/timing.hpp"

namespace queue {
namespace {

constexpr std::int64_t firings_listed = 5;
constexpr std::int64_t max_firings_listed = 100'000;

void tell_of_unpublished(const Config& config, const std::vector<ScheduleView>& listed) {
  for (const auto& entry : config.schedules) {
    if (std::ranges::binary_search(listed, entry.first, {}, &ScheduleView::name)) continue;
    return tell(no_such_schedule(entry.first, config), "note: ");
  }
}

ExitStatus run_schedule_list(const Arguments& arguments) {
  const auto max_schedules = static_cast<std::size_t>(arguments.integer("--limit", 1, max_amount).value_or(max_amount));
  const std::string after = arguments.name("--after").value_or("");
  CommandSession session(arguments);
  auto schedules = list_schedules(session.client, after, max_schedules + 1);
  const bool has_more = schedules.size() > max_schedules;
  if (has_more) schedules.pop_back();
  if (arguments.json()) {
    JsonArray list;
    for (const ScheduleView& schedule : schedules) list.add(to_json(schedule));
    print(list.line());
  } else {
    print(schedules.empty() ? "No schedules.\n" : schedules_text(schedules));
    if (has_more) tell(fmt::format("there are more; go on with --after {}", schedules.back().name), "note: ");
  }
  if (after.empty() && !has_more) tell_of_unpublished(session.config, schedules);
  return ExitStatus::done;
}

/// This config's schedule needs no store, so that an edit can be tried before it is deployed.
WrittenTiming timing_named(const std::string& name, const Arguments& arguments) {
  const Config config = selected_config(arguments);
  if (const auto found = config.schedules.find(name); found != config.schedules.end()) {
    const ScheduleDefinition definition = definition_of(found->second);
    return {definition.cron, definition.timezone, definition.every_ms};
  }
  CommandSession session(arguments);
  const auto schedule = inspect_schedule(session.client, name);
  if (!schedule) throw StateError(no_such_schedule(name, config));
  return {schedule->cron, schedule->timezone, schedule->every_ms};
}

std::string firings_text(const std::vector<WallTime>& times, const WrittenTiming& timing) {
  const auto zone = timing.timezone ? std::optional(zone_named(*timing.timezone)) : std::nullopt;
  Table table;
  for (const WallTime time : times) {
    table.add({format_time(time), cctz::format("%a %F %T %Z", time, zone.value_or(cctz::utc_time_zone()))});
  }
  return table.text();
}

ExitStatus run_schedule_next(const Arguments& arguments) {
  const auto from = arguments.text("--from");
  std::optional<WallTime> time = from ? naming("--from", [&] { return parse_time(*from); }) : wall_now();
  const auto count = arguments.integer("--count", 1, max_firings_listed).value_or(firings_listed);
  const WrittenTiming written = timing_named(arguments.name("NAME").value_or(""), arguments);
  const Timing timing(written);
  std::vector<WallTime> times;
  while (std::ssize(times) < count && (time = timing.next_after(*time))) times.push_back(*time);
  JsonArray list;
  for (const WallTime each : times) list.add(format_time(each));
  print(arguments.json() ? list.line() : firings_text(times, written));
  return ExitStatus::done;
}

}  // namespace

Command schedule_list_command() {
  return {.name = "schedule list",
          .summary = "List the schedules, with their next and last firings",
          .flags = {{"--limit", "N", "At most so many"}, {"--after", "NAME", "Go on after this one"}},
          .examples = {"queue schedule list", "queue schedule list --json | jq '.[] | select(.error)'"},
          .run = run_schedule_list};
}

Command schedule_next_command() {
  return {.name = "schedule next",
          .summary = "Show when a schedule will fire",
          .operands = {schedule_name_operand},
          .flags = {{"--from", "TIME", "After this time in place of now: RFC 3339 or Unix seconds"},
                    {"--count", "N", "So many firings; 5 if left out"}},
          .examples = {"queue schedule next nightly-report --from 2027-03-27T00:00:00Z --count 3"},
          .run = run_schedule_next};
}

}  // namespace queue
