#include "cli/commands/workflow/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output/job_cells.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t shown_state_bytes = 400;
constexpr std::size_t shown_error_bytes = 70;
constexpr std::size_t shown_steps = 20;
constexpr int shown_descendants = 60;

TableCell status_cell(std::string_view status) {
  return {status, status == "failed" ? Tone::bad : tone_of_state(status)};
}

std::string shortened(std::string_view text, std::size_t max_bytes) {
  return std::string(utf8_prefix(text, max_bytes)) + (text.size() > max_bytes ? "..." : "");
}

/// Such as "3 of 9 done, 1 failed, 2 running, 3 waiting".
std::string progress_of(const RunView& run) {
  if (!run.items) return "";
  return fmt::format("{} of {} done, {} failed, {} running, {} waiting", run.items_done.value_or(0), *run.items,
                     run.items_failed.value_or(0), run.items_running.value_or(0), run.items_waiting.value_or(0));
}

/// Where the run stands in its step.
std::string standing_of(const RunView& run) {
  if (run.has_ended() || run.items) return progress_of(run);
  if (run.signal) return fmt::format("has the signal {}", *run.signal);
  if (run.status != "waiting") return "";
  const std::string until = run.wakes_at_ms ? " until " + time_cell(*run.wakes_at_ms).text : "";
  return run.events.empty() ? "sleeps" + until : fmt::format("waits for {}{}", fmt::join(run.events, " or "), until);
}

std::string compensation_text(const CompensationCounts& counts) {
  return fmt::format("{} of {} done{}{}{}{}", counts.succeeded, counts.total,
                     counts.failed > 0 ? fmt::format(", {} failed", counts.failed) : "",
                     counts.dead > 0 ? fmt::format(", {} dead", counts.dead) : "",
                     counts.cancelled > 0 ? fmt::format(", {} cancelled", counts.cancelled) : "",
                     counts.left() > 0 ? fmt::format(", {} to go", counts.left()) : "");
}

/// For a run in a list.
std::string note_on(const RunView& run) {
  if (!run.has_ended()) return standing_of(run);
  if (const auto& counts = run.compensation; counts && counts->succeeded < counts->total) {
    return "compensations: " + compensation_text(*counts);
  }
  return shortened(run.error.value_or(""), shown_error_bytes);
}

std::string facts_text(const RunDetails& run) {
  Table table;
  const auto add = [&](std::string_view label, const TableCell& value) { table.add({{label, Tone::heading}, value}); };
  const std::string version = run.definition.version.empty() ? "" : "version " + run.definition.version + ", ";
  const std::string standing = standing_of(run);
  add("run", run.id);
  add("workflow", fmt::format("{} ({}hash {})", run.workflow, version, run.definition.hash));
  add("status", status_cell(run.status));
  add("step", standing.empty() ? run.step : fmt::format("{} ({})", run.step, standing));
  if (run.why) add("waits for", fmt::format("job {}: {}", run.why->id, run.why->message));
  if (run.parent) add("parent", *run.parent);
  if (run.queue) add("queue", *run.queue);
  if (run.group) add("group", *run.group);
  if (run.priority != 0) add("priority", std::to_string(run.priority));
  add("started", time_cell(run.started_at_ms));
  if (run.ended_at_ms) add("ended", time_cell(*run.ended_at_ms));
  if (run.deadline_at_ms && !run.has_ended()) add("deadline", time_cell(*run.deadline_at_ms));
  add("state", shortened(run.state, shown_state_bytes));
  if (run.error) add("error", {*run.error, Tone::bad});
  if (run.on_failure_job) add("on_failure", "job " + *run.on_failure_job);
  if (run.compensation) add("compensations", compensation_text(*run.compensation));
  return table.text();
}

std::string guardrails_text(const RunDetails& run) {
  Table table{"GUARDRAIL", "USED", "NOTE"};
  for (const auto& [name, limit, used, asked] : run.budget()) {
    TableCell use = bar(used, limit);
    std::string note = asked ? fmt::format("tripped: asked for {}", *asked) : "";
    if (name == "deadline") {
      use.text.resize(use.text.rfind(' ') + 1);
      use.text += format_duration(used * 1ms) + '/' + run.limits.deadline.value_or("");
      if (asked) note = "tripped";
    }
    table.add({name, use, {note, Tone::bad}});
  }
  if (!run.limits.deadline) table.add({"deadline", {"none", Tone::faint}});
  return table.text();
}

std::string jobs_text(const EnteredStep& step) {
  if (step.jobs.empty()) return "";
  const std::int64_t more = step.items.value_or(1) - 1;
  return step.jobs.front() + (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string timeline_text(const RunDetails& run) {
  Table table{"STEP", "STATUS", "ENTERED", "TOOK", "ITEMS", "FAILED", "JOBS"};
  const auto count_cell = [](std::optional<std::int64_t> count) { return count ? TableCell(*count) : TableCell(""); };
  const auto& steps = run.timeline;
  const std::size_t first = steps.size() - std::min(steps.size(), shown_steps);
  if (first > 0) table.add({{"...", Tone::faint}});
  bool has_more_jobs = false;
  for (std::size_t at = first; at < steps.size(); ++at) {
    const EnteredStep& step = steps[at];
    const auto left_at = at + 1 < steps.size() ? steps[at + 1].at_ms : run.ended_at_ms;
    has_more_jobs = has_more_jobs || step.jobs.size() > 1;
    table.add({step.step, status_cell(step.status.value_or("")), time_cell(step.at_ms),
               left_at ? format_duration((*left_at - step.at_ms) * 1ms) : "", count_cell(step.items),
               count_cell(step.items_failed), jobs_text(step)});
  }
  if (run.is_before_step) table.add({run.step, status_cell(run.status), {"not entered", Tone::faint}});
  return table.text() +
         (has_more_jobs ? fmt::format("For all of a step's: queue jobs --run {} --step NAME\n", run.id) : "");
}

std::string compensations_text(const RunDetails& run) {
  Table table{"UNDOES", "HANDLER", "STATE", "JOB", "ERROR"};
  for (const Compensation& each : run.compensations) {
    table.add({each.step, each.handler, state_cell(each.state), each.job.value_or(""),
               shortened(each.error.value_or(""), shown_error_bytes)});
  }
  return table.text();
}

// NOLINTNEXTLINE(misc-no-recursion): each level uses up some of `room`
void add_children(Table& table, const RunDetails& run, const std::string& indent, int& room, const LookUpRun& look_up) {
  std::int64_t left = run.child_count;
  for (const RunView& child : run.children) {
    if (room-- <= 0) break;
    const bool is_last = --left == 0;
    table.add({indent + (is_last ? "└─ " : "├─ ") + child.id, child.workflow, status_cell(child.status), child.step,
               note_on(child)});
    const auto below = child.descendants > 0 ? look_up(child.id) : std::nullopt;
    if (below) add_children(table, *below, indent + (is_last ? "   " : "│  "), room, look_up);
  }
  if (left > 0) table.add({{fmt::format("{}└─ {} more", indent, left), Tone::faint}});
}

}  // namespace

std::string run_for_people(const RunDetails& run, const LookUpRun& look_up) {
  std::string text = facts_text(run) + '\n' + guardrails_text(run);
  text += '\n' + timeline_text(run);
  if (!run.compensations.empty()) text += '\n' + compensations_text(run);
  if (run.child_count == 0) return text;
  Table tree{"CHILDREN", "WORKFLOW", "STATUS", "STEP", "NOTE"};
  int room = shown_descendants;
  add_children(tree, run, "", room, look_up);
  return text + '\n' + tree.text();
}

std::string runs_for_people(const std::vector<RunView>& runs) {
  Table table{"RUN", "WORKFLOW", "STATUS", "STEP", "STARTED", "PARENT", "NOTE"};
  for (const RunView& run : runs) {
    table.add({run.id, run.workflow, status_cell(run.status), run.step, time_cell(run.started_at_ms),
               run.parent.value_or(""), note_on(run)});
  }
  return table.text();
}

}  // namespace queue
