#include "workflow/graph.hpp"

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "config/load.hpp"
#include "core/json_writer.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

ExitStatus run_workflow_graph(const Arguments& arguments) {
  const std::string name = arguments.name("NAME").value_or("");
  const auto path = find_config(arguments.text("--config"));
  if (!path) throw InputError("there is no config to read the workflow from; name one with --config");
  const Config config = load_config(*path);
  const auto workflow = config.workflows.find(name);
  if (workflow == config.workflows.end()) {
    throw InputError(
        fmt::format("the config has no workflow {}{}", excerpt(name), did_you_mean_key(name, config.workflows)));
  }
  const std::string graph = mermaid_of(workflow->second);
  print(arguments.json() ? JsonObject().add("workflow", name).add("mermaid", graph).line() : graph);
  return ExitStatus::done;
}

}  // namespace

Command workflow_graph_command() {
  return {.name = "workflow graph",
          .summary = "Print a workflow's steps and routes as Mermaid, without touching Redis",
          .operands = {{"NAME", "The workflow's name in the config"}},
          .examples = {"queue workflow graph research > research.mmd"},
          .run = run_workflow_graph};
}

}  // namespace queue
