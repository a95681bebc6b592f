#include "jobs/operations.hpp"

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/job_cells.hpp"
#include "cli/session.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

std::string start_of_error(const JobView& job) {
  const auto error = job.error.value_or("");
  const auto start = utf8_prefix(std::string_view(error).substr(0, error.find('\n')), 60);
  return fmt::format("{}{}", start, start.size() < trimmed(error).size() ? "..." : "");
}

std::string jobs_for_people(const std::vector<JobView>& jobs) {
  Table table{"ID", "STATE", "HANDLER", "QUEUE", "GROUP", "ATTEMPTS", "PUSHED", "ERROR"};
  for (const auto& job : jobs) {
    table.add({job.id, state_cell(job.state), job.handler, job.queue, job.group.value_or("-"), job.attempts,
               time_cell(job.pushed_at_ms), start_of_error(job)});
  }
  return table.text();
}

ExitStatus run_jobs(const Arguments& arguments) {
  const JobFilter filter{.state = arguments.choice("--state", {job_states.begin(), job_states.end()}),
                         .queue = arguments.name("--queue"),
                         .after = arguments.text("--after"),
                         .run = arguments.name("--run"),
                         .step = arguments.name("--step")};
  if (filter.after && (filter.after->size() != job_id_bytes ||
                       filter.after->find_first_not_of("0123456789abcdef") != std::string::npos)) {
    throw InputError(fmt::format("--after must be a job's id, not {}", excerpt(*filter.after)));
  }
  const auto max_jobs = static_cast<std::size_t>(arguments.integer("--limit", 1, max_amount).value_or(100));
  CommandSession session(arguments);
  const auto jobs = list_jobs(session.client, filter, max_jobs);
  if (arguments.json()) {
    JsonArray array;
    for (const auto& job : jobs) array.add(to_json(job));
    print(array.line());
    return ExitStatus::done;
  }
  print(jobs_for_people(jobs));
  if (jobs.empty()) tell("No jobs.", "");
  if (jobs.size() == max_jobs) tell(fmt::format("For any more, add --after {}", jobs.back().id), "");
  return ExitStatus::done;
}

}  // namespace

Command jobs_command() {
  return {.name = "jobs",
          .summary = "List jobs, oldest first",
          .flags = {{"--state", "S", "waiting, delayed, running, succeeded, dead or cancelled"},
                    {"--queue", "Q", "Only those of this queue"},
                    {"--run", "RUN", "Only those of this workflow run"},
                    {"--step", "NAME", "Only those of workflow steps with this name"},
                    {"--limit", "N", "At most this many; 100 if left out"},
                    {"--after", "ID", "Only those pushed after this one, for the next page"}},
          .examples = {"queue jobs --state dead", "queue jobs --queue mail --limit 1000 --json"},
          .run = run_jobs};
}

}  // namespace queue
