#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/job_cells.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

constexpr std::size_t max_shown_bytes = 2048;

/// A row for each line, with the label on the first.
void add_text(Table& table, std::string_view label, std::string_view bytes) {
  auto shown = utf8_prefix(bytes, max_shown_bytes);
  const bool is_cut = shown.size() < bytes.size();
  if (shown.ends_with('\n')) shown.remove_suffix(1);
  for (const auto line : split(shown, '\n')) {
    table.add({{label, Tone::heading}, line});
    label = "";
  }
  if (is_cut) table.add({"", {fmt::format("... {} bytes in all; --json has them", bytes.size()), Tone::faint}});
}

/// A traceback has its cause in its last line.
std::string error_in_a_line(std::string_view error) {
  constexpr std::size_t max_bytes = 120;
  const auto lines = split(trimmed(error), '\n');
  const std::string line = lines.size() == 1
                               ? std::string(lines[0])
                               : fmt::format("{} ... {}", utf8_prefix(lines[0], max_bytes / 3), trimmed(lines.back()));
  return line.size() > max_bytes ? fmt::format("{}...", utf8_prefix(line, max_bytes)) : line;
}

std::string history_for_people(const std::vector<AttemptView>& history) {
  if (history.empty()) return "";
  Table table{"OUTCOME", "STARTED", "TOOK", "HOST", "ERROR"};
  for (const AttemptView& attempt : history) {
    table.add({state_cell(attempt.outcome), time_cell(attempt.started_at_ms),
               format_duration((attempt.ended_at_ms - attempt.started_at_ms) * 1ms), attempt.host.value_or(""),
               error_in_a_line(attempt.error.value_or(""))});
  }
  return '\n' + table.text();
}

std::string job_for_people(const JobDetails& details) {
  const auto& job = details.view;
  Table table;
  const auto add = [&](std::string_view label, const TableCell& value) { table.add({{label, Tone::heading}, value}); };
  const auto add_given = [&](std::string_view label, const auto& value) {
    if (value) add(label, *value);
  };
  add("id", job.id);
  add("state", state_cell(job.state));
  add("handler", job.handler);
  add_given("class", job.job_class);
  if (job.discard) add("discard", "runs nothing: it tells the framework that a job with this payload was cancelled");
  add("queue", job.queue);
  add_given("group", job.group);
  add_given("concurrency group", job.concurrency_group);
  if (job.priority != 0) add("priority", job.priority);
  add_given("limit", job.limit);
  add_given("cost", job.cost);
  add_given("tokens", job.tokens);
  if (job.memory_bytes) add("memory", format_size(*job.memory_bytes));
  if (job.reached_bytes) add("memory reached", format_size(*job.reached_bytes));
  add_given("unique", job.unique);
  add_given("order", job.order);
  add_given("debounce", job.debounce);
  if (job.max_delay_ms) add("max delay", format_duration(*job.max_delay_ms * 1ms));
  add_given("run", job.run);
  add_given("step", job.step);
  add_given("schedule", job.schedule);
  if (job.scheduled_at_ms) add("scheduled at", time_cell(*job.scheduled_at_ms));
  add_given("traceparent", job.traceparent);
  add("pushed", time_cell(job.pushed_at_ms));
  if (job.at_ms) add("at", time_cell(*job.at_ms));
  if (job.expires_at_ms) add("expires", time_cell(*job.expires_at_ms));
  if (job.due_in_ms > 0) add("due in", format_duration(*job.due_in_ms * 1ms));
  if (job.started_at_ms) add("started", time_cell(*job.started_at_ms));
  add_given("host", job.host);
  add_given("progress", job.progress);
  add("attempts", job.attempts);
  if (job.interruptions > 0) add("interruptions", job.interruptions);
  add_text(table, "payload", details.payload);
  if (details.result) add_text(table, "result", *details.result);
  if (job.error) add_text(table, "error", *job.error);
  return table.text() + history_for_people(job.history);
}

ExitStatus run_job(const Arguments& arguments) {
  CommandSession session(arguments);
  const auto job = inspect_job(session.client, *arguments.text("ID"));
  print(arguments.json() ? to_json(job).line() : job_for_people(job));
  return ExitStatus::done;
}

}  // namespace

Command job_command() {
  return {.name = "job",
          .summary = "Show one job, with its payload, its result or error, and its attempts",
          .operands = {job_id_operand},
          .examples = {"queue job \"$id\"", "queue job \"$id\" --json | jq -r .result"},
          .run = run_job};
}

}  // namespace queue
