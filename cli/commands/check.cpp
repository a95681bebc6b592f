#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/schedule/options.hpp"
#include "cli/output/output.hpp"
#include "cli/settings.hpp"
#include "config/load.hpp"
#include "config/passwords.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

ExitStatus run_check(const Arguments& arguments) {
  const auto path = arguments.has("FILE") ? arguments.text("FILE") : find_config(arguments.text("--config"));
  if (!path) throw InputError("there is no config to check; name a file, or run `queue init` to write one");
  Config config;
  std::string errors;
  try {
    config = load_config(*path, check_schedules);
    warn_of_private_source(config, arguments);
  } catch (const InputError& error) {
    errors = hide_passwords(error.what());
  }

  if (arguments.json()) {
    JsonObject report;
    report.add("config", hide_passwords(*path)).add("valid", errors.empty());
    report.add("errors", errors.empty() ? JsonArray() : JsonArray::of(split(errors, '\n')));
    print(report.add("warnings", JsonArray::of(config.warnings)).line());
  } else if (!errors.empty()) {
    tell(errors, "");
  } else {
    for (const auto& warning : config.warnings) tell(warning, "");
    print(fmt::format("{} is valid: {}, {}{}\n", printable(*path), counted(std::ssize(config.handlers), "handler"),
                      counted(std::ssize(config.workflows), "workflow"),
                      config.schedules.empty() ? "" : ", " + counted(std::ssize(config.schedules), "schedule")));
  }
  return errors.empty() ? ExitStatus::done : ExitStatus::bad_input;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "List every error in a config, without touching Redis",
          .operands = {{"FILE", "The config to check; by default the one that other commands use", false}},
          .examples = {"queue check", "queue check deploy/queue.toml"},
          .run = run_check};
}

}  // namespace queue
