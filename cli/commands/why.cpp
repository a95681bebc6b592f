#include "cli/commands/commands.hpp"
#include "cli/output/job_cells.hpp"
#include "cli/session.hpp"
#include "core/text.hpp"
#include "jobs/explain.hpp"

namespace queue {
namespace {

ExitStatus run_why(const Arguments& arguments) {
  CommandSession session(arguments);
  const auto why = explain_job(session.client, *arguments.text("ID"));
  const std::string subject = why.job_class ? class_text(*why.job_class, why.discard) + ": " : "";
  print(arguments.json() ? to_json(why).line() : printable(subject + why.message) + '\n');
  return ExitStatus::done;
}

}  // namespace

Command why_command() {
  return {.name = "why",
          .summary = "Say what a job is waiting for",
          .operands = {job_id_operand},
          .examples = {"queue why \"$id\""},
          .run = run_why};
}

}  // namespace queue
