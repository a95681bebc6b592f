#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

ExitStatus run_retry(const Arguments& arguments) {
  arguments.refuse_together("ID", "--all");
  arguments.refuse_together("ID", "--queue");
  const auto id = arguments.text("ID");
  if (!id && !arguments.has("--all")) throw InputError("queue retry needs ID or --all");
  const auto queue = arguments.name("--queue");
  CommandSession session(arguments);
  BulkCount count{.done = 1};
  if (id) {
    retry_job(session.client, *id);
  } else {
    count = retry_dead_jobs(session.client, queue);
  }
  print(arguments.json() ? JsonObject().add("retried", count.done).add("left", count.left).line()
                         : fmt::format("Retried {}.\n", counted(count.done, "job")));
  if (count.left > 0) {
    tell(fmt::format("left {} dead, for having expired, for an unfinished job with the same unique or debounce key, "
                     "or for `queue workflow retry`",
                     counted(count.left, "job")),
         "note: ");
  }
  return ExitStatus::done;
}

}  // namespace

Command retry_command() {
  return {.name = "retry",
          .summary = "Revive dead jobs, with fresh attempts",
          .operands = {{"ID", "A dead job", false}},
          .flags = {{"--all", "", "Every dead job"}, {"--queue", "Q", "With --all, only those of this queue"}},
          .examples = {"queue retry \"$id\"", "queue retry --all --queue mail"},
          .run = run_retry};
}

}  // namespace queue
