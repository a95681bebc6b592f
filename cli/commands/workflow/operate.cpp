#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/workflow/input.hpp"
#include "cli/commands/workflow/selection.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "schedules/policy.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

constexpr Flag dry_run_of_runs{"--dry-run", "", "Say what would be done, and change nothing"};

/// Says where the run stands now. Returns nothing for one that has succeeded and is not kept.
std::optional<RunDetails> report_standing(Client& client, const std::string& id, std::string_view done, bool json) {
  try {
    const RunDetails run = inspect_run(client, id);
    print(json ? to_json(static_cast<const RunView&>(run)).line()
               : fmt::format("{} run {}: {} at step {}.\n", done, id, run.status, printable(run.step)));
    return run;
  } catch (const StoreError& error) {
    if (error.fault() != StoreFault::state) throw;
  }
  print(json ? JsonObject().add("id", id).add("status", "succeeded").line()
             : fmt::format("{} run {}: succeeded.\n", done, id));
  return std::nullopt;
}

ExitStatus run_workflow_signal(const Arguments& arguments) {
  const std::string id = arguments.text("RUN").value_or("");
  const std::string event = arguments.name("EVENT").value_or("");
  const std::string json = object_operand(arguments, "JSON");
  const auto step = arguments.name("--step");
  CommandSession session(arguments);
  signal_run(session.client, id, event, json, step);
  const auto run = report_standing(session.client, id, "Signalled", arguments.json());
  if (run && run->error) tell(*run->error, "note: ");
  return ExitStatus::done;
}

ExitStatus run_workflow_cancel(const Arguments& arguments) {
  const auto selection = run_selection_of(arguments, RunAction::cancel);
  CommandSession session(arguments);
  const auto cancel = [&](const std::string& run) { cancel_run(session.client, run); };
  if (selection) return act_on_selection(arguments, session.client, *selection, cancel);
  const std::string id = arguments.text("RUN").value_or("");
  cancel(id);
  print(arguments.json() ? JsonObject().add("id", id).add("cancelled", true).line()
                         : fmt::format("Cancelled run {}, with its jobs and its children.\n", id));
  return ExitStatus::done;
}

ExitStatus run_workflow_retry(const Arguments& arguments) {
  const auto selection = run_selection_of(arguments, RunAction::retry);
  CommandSession session(arguments);
  const bool latest = arguments.has("--latest");
  const auto policy = session.config.workflows.empty() ? std::nullopt : std::optional(policy_of(session.config));
  const auto retry = [&](const std::string& run) { retry_run(session.client, run, latest, policy); };
  if (selection) return act_on_selection(arguments, session.client, *selection, retry);
  const std::string id = arguments.text("RUN").value_or("");
  retry(id);
  const auto run = report_standing(session.client, id, "Retried", arguments.json());
  if (run && run->error) {
    tell(*run->error + (run->guardrail && !latest ? "\nRaise it in the config, and retry with --latest." : ""),
         "note: ");
  }
  return ExitStatus::done;
}

ExitStatus run_workflow_purge(const Arguments& arguments) {
  const auto selection = run_selection_of(arguments, RunAction::purge);
  if (selection && !arguments.has("--yes") && !arguments.has("--dry-run")) {
    throw InputError("a purge cannot be undone; add --yes to go ahead, or --dry-run to count the runs");
  }
  CommandSession session(arguments);
  const auto purge = [&](const std::string& run) { purge_run(session.client, run); };
  if (selection) return act_on_selection(arguments, session.client, *selection, purge);
  const std::string id = arguments.text("RUN").value_or("");
  purge(id);
  print(arguments.json() ? JsonObject().add("id", id).add("purged", true).line()
                         : fmt::format("Purged run {}, with its children.\n", id));
  return ExitStatus::done;
}

}  // namespace

Command workflow_signal_command() {
  return {.name = "workflow signal",
          .summary = "Send an event to a run",
          .operands = {run_id_operand,
                       {"EVENT", "One of those in its step's `on`"},
                       {"JSON", "An object to merge into its state, or - for stdin", false}},
          .flags = {{"--step", "NAME", "Refuse unless the run is at this step"}},
          .examples = {R"(queue workflow signal "$run" approve '{"by":"ada"}' --step review)"},
          .run = run_workflow_signal};
}

Command workflow_cancel_command() {
  return {.name = "workflow cancel",
          .summary = "Cancel runs, with their jobs and their children",
          .operands = {run_or_selectors_operand},
          .flags = with_run_selectors({dry_run_of_runs}),
          .examples = {"queue workflow cancel \"$run\"", "queue workflow cancel --group tenant:acme --dry-run"},
          .run = run_workflow_cancel};
}

Command workflow_retry_command() {
  return {.name = "workflow retry",
          .summary = "Resume failed runs at their step, repeating nothing that has finished",
          .operands = {run_or_selectors_operand},
          .flags = with_run_selectors({dry_run_of_runs, {"--latest", "", "Take the guardrails of the current config"}}),
          .examples = {"queue workflow retry \"$run\" --latest", "queue workflow retry --workflow import"},
          .run = run_workflow_retry};
}

Command workflow_purge_command() {
  return {.name = "workflow purge",
          .summary = "Delete runs that have ended, with their children and their dead jobs",
          .operands = {run_or_selectors_operand},
          .flags = with_run_selectors({dry_run_of_runs, {"--yes", "", "Go ahead; not needed for one RUN"}}),
          .examples = {"queue workflow purge \"$run\"", "queue workflow purge --status failed --yes"},
          .run = run_workflow_purge};
}

}  // namespace queue
