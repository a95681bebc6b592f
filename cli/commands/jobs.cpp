#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/input/job_selector.hpp"
#include "cli/output/job_cells.hpp"
#include "cli/session.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t handlers_shown_a_row = 3;

std::string start_of_error(const JobView& job) {
  const auto error = job.error.value_or("");
  const auto start = utf8_prefix(std::string_view(error).substr(0, error.find('\n')), 60);
  return fmt::format("{}{}", start, start.size() < trimmed(error).size() ? "..." : "");
}

std::string jobs_for_people(const std::vector<JobView>& jobs) {
  Table table{"ID", "STATE", "HANDLER", "CLASS", "QUEUE", "GROUP", "ATTEMPTS", "PUSHED", "ENDED", "ERROR"};
  for (const auto& job : jobs) {
    table.add({job.id, state_cell(job.state), job.handler, class_text(job.job_class.value_or(""), job.discard),
               job.queue, job.group.value_or("-"), job.attempts, time_cell(job.pushed_at_ms),
               job.ended_at_ms ? time_cell(*job.ended_at_ms) : TableCell("-"), start_of_error(job)});
  }
  return table.text();
}

std::string handler_names(const ByName<std::int64_t>& handlers) {
  std::vector<std::string> names;
  for (const auto& [name, count] : handlers) {
    if (names.size() <= handlers_shown_a_row) names.push_back(names.size() < handlers_shown_a_row ? name : "...");
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

void print_causes(const Arguments& arguments, std::vector<CauseCount> causes, std::size_t max_causes) {
  const std::size_t all = causes.size();
  causes.resize(std::min(all, max_causes));
  JsonArray array;
  Table table{"JOBS", "FIRST", "LAST", "HANDLERS", "EXAMPLE", "CAUSE"};
  for (const CauseCount& each : causes) {
    array.add(json_with_nulls(each));
    table.add({each.count, time_cell(each.first_at_ms), time_cell(each.last_at_ms), handler_names(each.handlers),
               each.example, each.cause.empty() ? "-" : each.cause});
  }
  print(arguments.json() ? array.line() : table.text());
  if (all == 0 && !arguments.json()) tell("No jobs.", "");
  if (all > causes.size()) tell(fmt::format("For all causes, add --limit {}", all), "");
}

void print_classes(const Arguments& arguments, std::vector<ClassCount> classes, std::size_t max_classes) {
  const std::size_t all = classes.size();
  classes.resize(std::min(all, max_classes));
  JsonArray array;
  Table table{"CLASS", "JOBS", "WAITING", "DELAYED", "RUNNING", "SUCCEEDED", "FAILED", "DEAD", "CANCELLED", "HANDLERS"};
  for (const ClassCount& each : classes) {
    array.add(json_with_nulls(each));
    std::vector<TableCell> row{each.job_class.value_or("-"), each.count};
    for (const std::string_view state : job_states) {
      const auto count = each.states.find(state);
      row.push_back(count != each.states.end() ? TableCell(count->second) : TableCell(""));
    }
    row.emplace_back(handler_names(each.handlers));
    table.add(std::move(row));
  }
  print(arguments.json() ? array.line() : table.text());
  if (all == 0 && !arguments.json()) tell("No jobs.", "");
  if (all > classes.size()) tell(fmt::format("For all classes, add --limit {}", all), "");
}

ExitStatus run_jobs(const Arguments& arguments) {
  std::vector<std::string_view> states(job_states.begin(), job_states.end());
  states.emplace_back("all");
  const JobSelector selector = job_selector_of(arguments, states);
  const JobPaging paging{
      .max_jobs = static_cast<std::size_t>(arguments.integer("--limit", 1, max_amount).value_or(100)),
      .newest = arguments.has("--newest"),
      .after = arguments.text("--after")};
  const auto by = arguments.choice("--by", {"error", "class"});
  arguments.refuse_together("--by", "--newest");
  arguments.refuse_together("--by", "--after");
  CommandSession session(arguments);
  if (by == "class") {
    print_classes(arguments, count_by_class(session.client, selector), paging.max_jobs);
    return ExitStatus::done;
  }
  if (by == "error") {
    print_causes(arguments, count_by_cause(session.client, selector).causes, paging.max_jobs);
    return ExitStatus::done;
  }
  const JobPage page = list_jobs(session.client, selector, paging);
  if (arguments.json()) {
    JsonArray array;
    for (const auto& job : page.jobs) array.add(to_json(job));
    print(array.line());
    return ExitStatus::done;
  }
  print(jobs_for_people(page.jobs));
  if (page.jobs.empty()) tell("No jobs.", "");
  if (page.next) tell(fmt::format("For more, add --after {}", *page.next), "");
  return ExitStatus::done;
}

}  // namespace

Command jobs_command() {
  return {
      .name = "jobs",
      .summary = "List jobs, oldest first, or count them by cause or class",
      .flags = with_job_selectors({"--state", "S", "waiting, delayed, running, succeeded, failed, dead or cancelled"},
                                  {{"--newest", "", "Latest first, by when they ended or else were pushed"},
                                   {"--by", "error|class", "Count them by the cause in their errors, or by class"},
                                   {"--limit", "N", "At most this many; 100 if left out"},
                                   {"--after", "ID", "Only those that follow this one, for the next page"}}),
      .examples = {"queue jobs --state dead --by error", "queue jobs --group tenant:42 --since 1h --newest",
                   "queue jobs --state waiting --by class", "queue jobs --queue mail --limit 1000 --json"},
      .run = run_jobs};
}

}  // namespace queue
