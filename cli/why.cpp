#include "cli/commands.hpp"
#include "cli/job_cells.hpp"
#include "cli/session.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"
#include "store/explain.hpp"

namespace queue {
namespace {

ExitStatus run_why(const Arguments& arguments) {
  StoreSession session(arguments);
  const auto why = explain(session.client.call("queue_why", {*arguments.text("ID")}));
  JsonObject json;
  json.add("id", why.id).add("state", why.state).add("reason", why.reason).add("subject", why.subject);
  print(arguments.json() ? json.add("message", why.message).line() : printable(why.message) + '\n');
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
