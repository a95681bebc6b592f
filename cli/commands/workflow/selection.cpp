#include "cli/commands/workflow/selection.hpp"

#include <fmt/core.h>

#include <array>

#include "cli/output/output.hpp"
#include "cli/output/progress.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t objections_told = 5;

struct ActionWords {
  std::string_view verb;
  std::string_view json_key;
  std::string_view done;
  std::vector<std::string_view> statuses;  ///< that the action suits
};

ActionWords words_for(RunAction action) {
  if (action == RunAction::cancel) return {"cancel", "cancelled", "Cancelled", {"running", "waiting"}};
  if (action == RunAction::retry) return {"retry", "retried", "Retried", {"failed"}};
  return {"purge", "purged", "Purged", {"succeeded", "failed", "cancelled"}};
}

void print_bulk_report(const Arguments& arguments, const ActionWords& words, const BulkReport& report) {
  const bool is_dry = arguments.has("--dry-run");
  const std::string runs = counted(std::ssize(report.done), "run");
  if (arguments.json()) {
    JsonObject json;
    json.add(words.json_key, report.done.size()).add("left", report.left.size()).add("dry_run", is_dry);
    print(json.add("runs", JsonArray::of(report.done)).line());
  } else {
    print(is_dry ? fmt::format("Would {} {}.\n", words.verb, runs) : fmt::format("{} {}.\n", words.done, runs));
  }
  if (report.left.empty()) return;
  std::string note = fmt::format("{} {}:", is_dry ? "would leave" : "left", counted(std::ssize(report.left), "run"));
  for (std::size_t at = 0; at < std::min(report.left.size(), objections_told); ++at) {
    note += fmt::format("\n  {}: {}", report.left[at].id, report.left[at].objection.value_or(""));
  }
  tell(note + (report.left.size() > objections_told ? "\n  ..." : ""), "note: ");
}

}  // namespace

std::vector<Flag> with_run_selectors(const std::vector<Flag>& flags) {
  std::vector<Flag> all{{"--group", "G", "Only those of this group"},
                        {"--workflow", "NAME", "Only those of this workflow"},
                        {"--status", "S", "running, waiting, succeeded, failed or cancelled"}};
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

RunFilter run_filter_of(const Arguments& arguments) {
  return {.status = arguments.choice("--status", {run_statuses.begin(), run_statuses.end()}),
          .workflow = arguments.name("--workflow"),
          .group = arguments.name("--group")};
}

std::optional<RunSelection> run_selection_of(const Arguments& arguments, RunAction action) {
  for (const Flag& selector : with_run_selectors({})) arguments.refuse_together("RUN", selector.name);
  const ActionWords words = words_for(action);
  RunSelection selection{run_filter_of(arguments), action, arguments.text("RUN")};
  selection.status = arguments.choice("--status", words.statuses);
  if (selection.id) return arguments.has("--dry-run") ? std::optional(selection) : std::nullopt;
  if (!selection.status && !selection.workflow && !selection.group) {
    throw InputError(
        fmt::format("queue workflow {} needs RUN, or any of --group, --workflow and --status", words.verb));
  }
  return selection;
}

ExitStatus act_on_selection(const Arguments& arguments, Client& client, const RunSelection& selection,
                            const std::function<void(const std::string&)>& act) {
  const ActionWords words = words_for(selection.action);
  Progress progress(words.done);
  std::int64_t count = 0;
  const BulkReport report =
      act_on_runs(select_runs(client, selection), [&](const std::string& id) -> std::optional<std::string> {
        if (arguments.has("--dry-run")) return std::nullopt;
        progress.show(count++);
        return try_action(client, selection.action, id, [&] { act(id); });
      });
  progress.erase();
  if (selection.id && !report.left.empty()) throw StateError(report.left.front().objection.value_or(""));
  print_bulk_report(arguments, words, report);
  return ExitStatus::done;
}

}  // namespace queue
