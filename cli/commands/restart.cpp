#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

ExitStatus run_restart(const Arguments& arguments) {
  const auto handler = arguments.name("--handler");
  CommandSession session(arguments);
  const auto pools = std::stoll(session.client.call_once("restart", handler ? Parts{*handler} : Parts{}).at(0));
  if (arguments.json()) {
    print(JsonObject().add("handler", handler).add("pools", pools).line());
  } else if (pools == 0) {
    print("No pool is running, so there is no process to replace.\n");
  } else {
    print(fmt::format("{} will replace the warm processes{} as their jobs end.\n", counted(pools, "pool"),
                      handler ? " of " + excerpt(*handler) : ""));
  }
  return ExitStatus::done;
}

}  // namespace

Command restart_command() {
  return {.name = "restart",
          .summary = "Replace the fleet's warm processes as their jobs end, so that new code runs",
          .flags = {{"--handler", "H", "Only those of this handler"}},
          .examples = {"queue restart", "queue restart --handler summarize"},
          .run = run_restart};
}

}  // namespace queue
