#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/push_lines.hpp"
#include "cli/commands/schedule/options.hpp"
#include "cli/commands/schedule/text.hpp"
#include "cli/commands/workflow/input.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "schedules/schedules.hpp"
#include "schedules/timing.hpp"

namespace queue {
namespace {

ScheduleDefinition definition_from_flags(const Arguments& arguments) {
  arguments.refuse_together("--cron", "--every");
  ScheduleDefinition definition;
  definition.cron = arguments.text("--cron");
  definition.timezone = arguments.text("--timezone");
  if (const auto every = arguments.duration("--every")) definition.every_ms = whole_ms(*every) * 1ms;
  if (!definition.cron && !definition.every_ms) throw InputError("queue schedule set needs --cron or --every");
  if (definition.timezone) naming("--timezone", [&] { return zone_named(*definition.timezone); });
  naming(definition.cron ? "--cron" : "--every", [&] { return Timing(definition); });
  (arguments.has("--workflow") ? definition.workflow : definition.handler) = arguments.name("HANDLER");
  definition.overlap = arguments.has("--overlap");
  definition.options = schedule_options_from_flags(arguments, definition.workflow.has_value());
  return definition;
}

std::string schedule_payload(const Arguments& arguments) {
  if (arguments.has("--workflow")) return object_operand(arguments, "PAYLOAD");
  const std::string payload = arguments.text("PAYLOAD").value_or("");
  return payload == "-" ? read_descriptor(STDIN_FILENO, "the payload", max_payload_bytes) : payload;
}

ExitStatus run_schedule_set(const Arguments& arguments) {
  const std::string name = arguments.name("NAME").value_or("");
  ScheduleDefinition definition = definition_from_flags(arguments);
  std::string payload = schedule_payload(arguments);
  CommandSession session(arguments);
  add_class_options(session.config, definition, payload);
  set_schedule(session.client, name, definition, std::move(payload));
  if (definition.handler) hint_if_unknown(session.config, *definition.handler);
  if (definition.every_ms && definition.timezone) tell("--timezone has no effect on --every", "note: ");
  const auto schedule = inspect_schedule(session.client, name);
  if (!schedule) throw StateError(fmt::format("schedule {} was set, and has been removed since", excerpt(name)));
  print(arguments.json() ? to_json(*schedule).line() : schedules_text({*schedule}));
  return ExitStatus::done;
}

ExitStatus run_schedule_remove(const Arguments& arguments) {
  const std::string name = arguments.name("NAME").value_or("");
  CommandSession session(arguments);
  if (!remove_schedule(session.client, name)) throw StateError(no_such_schedule(name, session.config));
  print(arguments.json() ? JsonObject().add("name", name).add("removed", true).line()
                         : fmt::format("Removed {}.\n", printable(name)));
  return ExitStatus::done;
}

ExitStatus run_schedule_run(const Arguments& arguments) {
  const std::string name = arguments.name("NAME").value_or("");
  CommandSession session(arguments);
  const auto id = run_schedule(session.client, name, arguments.has("--overlap"));
  if (!id) throw StateError(no_such_schedule(name, session.config));
  try {
    print(arguments.json() ? JsonObject().add("id", *id).line() : *id + '\n');
  } catch (const OutputError& error) {
    throw StateError(fmt::format("{}; the schedule has fired, as {}", error.what(), *id));
  }
  return ExitStatus::done;
}

}  // namespace

Command schedule_set_command() {
  std::vector<Flag> flags{{"--cron", "C", "Five fields as in a crontab, or a word such as @daily"},
                          {"--every", "D", "An interval, in place of --cron"},
                          {"--timezone", "Z", "Of --cron, such as Europe/Berlin; UTC if left out"},
                          {"--overlap", "", "Fire even while the last firing's job is unfinished"},
                          {"--workflow", "", "HANDLER names a workflow, and PAYLOAD is its first state"}};
  for (const Flag& flag : schedule_option_flags()) flags.push_back(flag);
  return {.name = "schedule set",
          .summary = "Add a schedule to the store, or replace one",
          .operands = {schedule_name_operand,
                       {"HANDLER", "The handler's name in the config"},
                       {"PAYLOAD", "Any text, or - for stdin", false}},
          .flags = std::move(flags),
          .examples = {R"(queue schedule set digest:acme mail '{"to":7}' --cron '0 8 * * mon' --timezone Asia/Tokyo)",
                       "queue schedule set sync:acme sync --every 15m --group tenant:acme"},
          .run = run_schedule_set};
}

Command schedule_remove_command() {
  return {.name = "schedule remove",
          .summary = "Remove a schedule that was set at run time; its jobs stay",
          .operands = {schedule_name_operand},
          .examples = {"queue schedule remove digest:acme"},
          .run = run_schedule_remove};
}

Command schedule_run_command() {
  return {.name = "schedule run",
          .summary = "Fire a schedule now, and print the id of its job or run",
          .operands = {schedule_name_operand},
          .flags = {{"--overlap", "", "Even while the last firing's job is unfinished"}},
          .examples = {"queue schedule run nightly-report"},
          .run = run_schedule_run};
}

}  // namespace queue
