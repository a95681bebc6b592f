#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_actions.hpp"
#include "cli/input/job_selector.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

ExitStatus run_cancel(const Arguments& arguments) {
  const auto ids = ids_or_all(arguments, "cancel");
  const JobSelector selector = job_selector_of(arguments, {"waiting", "delayed", "running", "dead", "all"});
  CommandSession session(arguments);
  std::string was;
  BulkCount count = act_on_each(ids, [&](const std::string& id) {
    was = arguments.has("--dry-run") ? rehearse_on_job(session.client, JobAction::cancel, id)
                                     : cancel_job(session.client, id);
  });
  if (ids.size() == 1) {
    print_action_report(arguments, JsonObject().add("id", ids[0]).add("state", "cancelled").add("was", was),
                        fmt::format("Cancelled job {}, which was {}.", ids[0], was));
    return ExitStatus::done;
  }
  if (ids.empty()) {
    with_bulk_options(arguments, "Cancelled", [&](const BulkOptions& options) {
      count = act_on_jobs(session.client, JobAction::cancel, selector, options);
    });
  }
  print_action_report(arguments, JsonObject().add("cancelled", count.done).add("left", count.left),
                      fmt::format("Cancelled {}.", counted(count.done, "job")));
  if (!ids.empty()) return count.left > 0 ? ExitStatus::failed : ExitStatus::done;
  tell_of_jobs_left(count, "since a dead job can be cancelled only if it holds an order key or is a framework's");
  return ExitStatus::done;
}

}  // namespace

Command cancel_command() {
  return {
      .name = "cancel",
      .summary = "Cancel unfinished jobs, or dead ones that hold order keys or are a framework's",
      .operands = {{"ID...", "As printed by queue push", false}},
      .flags = with_job_selectors({"--state", "S", "waiting, delayed, running or dead"},
                                  {{"--all", "", "Every unfinished job that the flags above select"}, dry_run_flag}),
      .examples = {"queue cancel \"$id\"", "queue cancel --all --group tenant:42 --handler export"},
      .run = run_cancel};
}

}  // namespace queue
