#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_actions.hpp"
#include "cli/input/job_selector.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

ExitStatus run_retry(const Arguments& arguments) {
  const auto ids = ids_or_all(arguments, "retry");
  if (arguments.text("--state") == "failed") throw InputError("a failed job is its framework's: retry it there");
  const JobSelector selector = job_selector_of(arguments, {"dead"});
  CommandSession session(arguments);
  BulkCount count = act_on_each(ids, [&](const std::string& id) {
    if (arguments.has("--dry-run")) {
      rehearse_on_job(session.client, JobAction::retry, id);
    } else {
      retry_job(session.client, id);
    }
  });
  if (ids.empty()) {
    with_bulk_options(arguments, "Retried", [&](const BulkOptions& options) {
      count = act_on_jobs(session.client, JobAction::retry, selector, options);
    });
  }
  print_action_report(arguments, JsonObject().add("retried", count.done).add("left", count.left),
                      fmt::format("Retried {}.", counted(count.done, "job")));
  if (!ids.empty()) return count.left > 0 ? ExitStatus::failed : ExitStatus::done;
  tell_of_jobs_left(count,
                    "for having expired, for an unfinished job with the same unique or debounce key, or for `queue "
                    "workflow retry`");
  return ExitStatus::done;
}

}  // namespace

Command retry_command() {
  return {.name = "retry",
          .summary = "Revive dead jobs, with fresh attempts",
          .operands = {{"ID...", "Dead jobs", false}},
          .flags = with_job_selectors({"--state", "S", "dead, as if left out"},
                                      {{"--all", "", "Every dead job that the flags above select"}, dry_run_flag}),
          .examples = {"queue retry \"$id\"", "queue retry --all --handler mail --error KeyError --since 2h --dry-run"},
          .run = run_retry};
}

}  // namespace queue
