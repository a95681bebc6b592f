#include "frameworks/eject.hpp"

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/output/progress.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "core/json_writer.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

HandlerConfig framework_handler(const Config& config, const std::string& name) {
  const auto found = config.handlers.find(name);
  if (found == config.handlers.end()) {
    throw InputError(
        fmt::format("the config has no handler {}{}", excerpt(name), did_you_mean_key(name, config.handlers)));
  }
  if (!found->second.framework)
    throw InputError(fmt::format("handler {} has no framework to give its jobs to", excerpt(name)));
  return found->second;
}

ExitStatus run_eject(const Arguments& arguments) {
  Config config = selected_config_with_store(arguments);
  const HandlerConfig handler = framework_handler(config, *arguments.text("HANDLER"));
  CommandSession session(std::move(config));
  Progress progress("Ejected");
  const Ejected ejected = eject(session.client, session.config.redis, handler,
                                [&](std::int64_t done, std::int64_t total) { progress.show(done, total); });
  progress.erase();
  print(arguments.json() ? JsonObject().add("ejected", ejected.jobs).add("left", ejected.left).line()
                         : fmt::format("Ejected {}.\n", counted(ejected.jobs, "job")));
  if (ejected.left > 0) {
    tell(fmt::format("left {} that did not come from the framework's lists; see `queue jobs --handler`",
                     counted(ejected.left, "job")),
         "note: ");
  }
  return ExitStatus::done;
}

}  // namespace

Command eject_command() {
  return {.name = "eject",
          .summary = "Give a stopped handler's waiting and delayed jobs back to its framework",
          .operands = {{"HANDLER", "A handler that has a framework"}},
          .examples = {"queue eject app"},
          .run = run_eject};
}

}  // namespace queue
