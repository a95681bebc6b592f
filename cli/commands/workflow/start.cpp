#include <fmt/core.h>

#include <cstdlib>

#include "cli/await.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/workflow/input.hpp"
#include "cli/input/traceparent.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "core/input_limits.hpp"
#include "core/nearest.hpp"
#include "schedules/policy.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

/// One that a pool sets for its jobs.
std::optional<std::string> job_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> parent_run(const Arguments& arguments) {
  const auto own = job_variable("QUEUE_RUN");
  return own ? own : arguments.name("--parent");
}

std::string start_or_suggest(CommandSession& session, const NewRun& run) {
  try {
    return start_run(session.client, run);
  } catch (const StoreError& error) {
    if (error.fault() != StoreFault::input) throw;
    throw InputError(error.what() + did_you_mean_key(run.workflow, session.config.workflows));
  }
}

ExitStatus wait_for_run(Client& client, const std::string& id, std::optional<Duration> timeout, bool json) {
  RunDetails run;
  const auto awaited = await_end(client, "ended:" + id, timeout, [&] {
    // With no supervisor running, nobody else would notice the run's deadline.
    client.catch_up();
    if (!inspect_run(client, id).has_ended()) return false;
    run = inspect_run_with_state(client, id);
    return run.has_ended();
  });
  try {
    forget_run(client, id);
  } catch (const StoreError&) {
    // The store stops keeping a run for a command that never comes back.
  }
  if (awaited != Awaited::ended) {
    throw StateError(fmt::format("{0}; run {1} has not ended and goes on\nSee `queue workflow status {1}`.",
                                 awaited == Awaited::timed_out ? "timed out" : "interrupted", id));
  }
  if (json) print(to_json(run).line());
  if (run.status != "succeeded") {
    throw StateError(fmt::format("run {} {}{}", id, run.status == "failed" ? "failed" : "was cancelled",
                                 run.error ? ": " + *run.error : ""));
  }
  if (!json) print_users_bytes(run.state + '\n');
  return ExitStatus::done;
}

/// A fault here fails no command: the run is in the store, and any supervisor can make its moves.
void make_first_moves(Client& client, const std::string& id, bool tells_failure) {
  try {
    advance_run(client, id);
    if (!tells_failure) return;
    const RunDetails run = inspect_run(client, id);
    if (run.status == "failed") tell(fmt::format("run {} has failed: {}", id, run.error.value_or("")), "note: ");
  } catch (const StoreError& error) {
    if (error.fault() == StoreFault::broken) tell(error.what(), "note: ");
  }
}

ExitStatus run_workflow_start(const Arguments& arguments) {
  if (arguments.has("--timeout") && !arguments.has("--wait")) throw InputError("--timeout needs --wait");
  const auto timeout = arguments.duration("--timeout");
  NewRun run{.workflow = arguments.name("NAME").value_or(""),
             .state = object_operand(arguments, "STATE"),
             .options = {.idempotency_key = arguments.name("--idempotency-key"),
                         .parent = parent_run(arguments),
                         .job = job_variable("QUEUE_JOB_ID"),
                         .queue = arguments.name("--queue"),
                         .group = arguments.name("--group"),
                         .priority = arguments.integer("--priority", -max_priority, max_priority),
                         .traceparent = selected_traceparent(arguments),
                         .awaited = arguments.has("--wait")}};
  CommandSession session(arguments);
  if (session.config.workflows.contains(run.workflow)) run.policy = policy_of(session.config);
  const std::string id = start_or_suggest(session, run);
  make_first_moves(session.client, id, !run.options.awaited);
  if (run.options.awaited) return wait_for_run(session.client, id, timeout, arguments.json());
  try {
    print(arguments.json() ? JsonObject().add("id", id).line() : id + '\n');
  } catch (const OutputError& error) {
    throw StateError(fmt::format("{}; the run was started, as {}", error.what(), id));
  }
  return ExitStatus::done;
}

}  // namespace

Command workflow_start_command() {
  return {.name = "workflow start",
          .summary = "Start a run of a workflow, and print its id",
          .operands = {{"NAME", "The workflow's name in the config"},
                       {"STATE", "A JSON object, or - for stdin; {} if left out", false}},
          .flags = {{"--idempotency-key", "K", "If a run of this workflow has had this key, print its id instead"},
                    {"--group", "G", "A group, such as a tenant, for every job of the run and its children"},
                    {"--queue", "Q", "Their queue, unless their step names one"},
                    {"--priority", "N", "Their priority, from -100 to 100"},
                    {"--parent", "RUN", "Count against this run's guardrails; $QUEUE_RUN wins over it"},
                    traceparent_flag,
                    {"--wait", "", "Wait for the run, and print its final state instead"},
                    {"--timeout", "D", "Stop waiting after this long; the run goes on"}},
          .examples = {R"(queue workflow start research '{"topic":"tides"}' --group tenant:acme)",
                       "queue workflow start import - --idempotency-key order-17 --wait < order.json"},
          .run = run_workflow_start};
}

}  // namespace queue
