#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/output/job_cells.hpp"
#include "cli/session.hpp"
#include "jobs/operations.hpp"

namespace queue {
namespace {

ExitStatus run_cancel(const Arguments& arguments) {
  CommandSession session(arguments);
  const auto id = *arguments.text("ID");
  const auto was = cancel_job(session.client, id);
  print(arguments.json() ? JsonObject().add("id", id).add("state", "cancelled").add("was", was).line()
                         : fmt::format("Cancelled job {}, which was {}.\n", id, was));
  return ExitStatus::done;
}

}  // namespace

Command cancel_command() {
  return {.name = "cancel",
          .summary = "Cancel an unfinished job, or a dead one that holds an order key",
          .operands = {job_id_operand},
          .examples = {"queue cancel \"$id\""},
          .run = run_cancel};
}

}  // namespace queue
