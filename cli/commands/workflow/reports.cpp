#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/workflow/input.hpp"
#include "cli/commands/workflow/selection.hpp"
#include "cli/commands/workflow/text.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/input_limits.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

constexpr std::size_t children_in_json = 100;
constexpr std::size_t children_in_text = 20;
constexpr std::int64_t runs_listed = 100;

ExitStatus run_workflow_status(const Arguments& arguments) {
  CommandSession session(arguments);
  const std::string id = arguments.text("RUN").value_or("");
  RunDetails run = arguments.json() ? inspect_run_with_state(session.client, id, children_in_json)
                                    : inspect_run(session.client, id, children_in_text);
  explain_run(session.client, run);
  if (arguments.json()) {
    print(to_json(run).line());
    return ExitStatus::done;
  }
  const auto look_up = [&](const std::string& child) -> std::optional<RunDetails> {
    try {
      return inspect_run(session.client, child, children_in_text);
    } catch (const StoreError& error) {
      if (error.fault() != StoreFault::state) throw;
      return std::nullopt;
    }
  };
  print(run_for_people(run, look_up));
  return ExitStatus::done;
}

ExitStatus run_workflow_list(const Arguments& arguments) {
  RunFilter filter = run_filter_of(arguments);
  filter.after = arguments.name("--after");
  filter.roots = arguments.has("--roots");
  const auto max_runs = static_cast<std::size_t>(arguments.integer("--limit", 1, max_amount).value_or(runs_listed));
  CommandSession session(arguments);
  auto runs = list_runs(session.client, filter, max_runs + 1);
  const bool has_more = runs.size() > max_runs;
  if (has_more) runs.pop_back();
  if (arguments.json()) {
    JsonArray list;
    for (const RunView& run : runs) list.add(to_json(run));
    print(list.line());
  } else {
    print(runs.empty() ? "No runs.\n" : runs_for_people(runs));
    if (has_more) tell(fmt::format("there are more; go on with --after {}", runs.back().id), "note: ");
  }
  return ExitStatus::done;
}

}  // namespace

Command workflow_status_command() {
  return {.name = "workflow status",
          .summary = "Show a run, with its guardrails, its steps and its children",
          .operands = {run_id_operand},
          .examples = {"queue workflow status \"$run\"", "queue workflow status \"$run\" --json | jq .state"},
          .run = run_workflow_status};
}

Command workflow_list_command() {
  return {.name = "workflow list",
          .summary = "List runs, newest first",
          .flags = with_run_selectors({{"--roots", "", "Only those that no other run started"},
                                       {"--limit", "N", "At most so many; 100 if left out"},
                                       {"--after", "RUN", "Go on after this one"}}),
          .examples = {"queue workflow list --status failed --roots"},
          .run = run_workflow_list};
}

}  // namespace queue
