#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_actions.hpp"
#include "cli/input/job_selector.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/removal.hpp"

namespace queue {
namespace {

ExitStatus purge_group(const Arguments& arguments, Client& client, const std::string& group) {
  Removal removal;
  with_bulk_options(arguments, "Purged",
                    [&](const BulkOptions& options) { removal = remove_group(client, group, options); });
  print_action_report(
      arguments, JsonObject().add("purged", removal.jobs).add("runs", removal.runs).add("schedules", removal.schedules),
      fmt::format("Purged group {}: {}, {} and {}.", printable(group), counted(removal.jobs, "job"),
                  counted(removal.runs, "run"), counted(removal.schedules, "schedule")));
  if (removal.configured_schedules > 0) {
    tell(fmt::format("the config still has {} for this group", counted(removal.configured_schedules, "schedule")),
         "note: ");
  }
  if (removal.stopping > 0) {
    tell(fmt::format("{} will leave the store when its pool has ended the process, or has lost its lease",
                     removal.stopping == 1 ? "1 cancelled job" : fmt::format("each of {} jobs", removal.stopping)),
         "note: ");
  }
  if (removal.is_provider) tell("other jobs count against this group, so its limits, rates and pause stay", "note: ");
  if (!removal.keeps_coming) return ExitStatus::done;
  tell("new jobs or runs of this group keep coming; stop what makes them, and purge again", "error: ");
  return ExitStatus::failed;
}

ExitStatus run_purge(const Arguments& arguments) {
  if (arguments.text("--state") == "running")
    throw InputError("running jobs cannot be purged; use `queue cancel --all --state running`");
  const JobSelector selector =
      job_selector_of(arguments, {"waiting", "delayed", "succeeded", "failed", "dead", "cancelled", "all"});
  if (!arguments.has("--yes") && !arguments.has("--dry-run"))
    throw InputError("a purge cannot be undone; add --yes to go ahead, or --dry-run to count");
  CommandSession session(arguments);
  if (selector.group && selector == JobSelector{.group = selector.group})
    return purge_group(arguments, session.client, *selector.group);
  std::int64_t count = 0;
  with_bulk_options(arguments, "Purged", [&](const BulkOptions& options) {
    count = act_on_jobs(session.client, JobAction::purge, selector, options).done;
  });
  print_action_report(arguments, JsonObject().add("purged", count),
                      fmt::format("Purged {}.", counted(count, selector.state ? *selector.state + " job" : "job")));
  return ExitStatus::done;
}

}  // namespace

Command purge_command() {
  return {
      .name = "purge",
      .summary = "Delete jobs, or all that the store has of one group",
      .flags = with_job_selectors({"--state", "S", "waiting, delayed, succeeded, failed, dead, cancelled or all", true},
                                  {{"--yes", "", "Go ahead; without it nothing is deleted"}, dry_run_flag}),
      .examples = {"queue purge --state dead --until 7d --yes", "queue purge --state waiting --queue imports --yes",
                   "queue purge --group tenant:42 --state all --yes"},
      .run = run_purge};
}

}  // namespace queue
