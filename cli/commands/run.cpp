#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/commands/commands.hpp"
#include "cli/input/traceparent.hpp"
#include "cli/output/job_progress.hpp"
#include "cli/output/output.hpp"
#include "cli/settings.hpp"
#include "config/variables.hpp"
#include "core/file.hpp"
#include "core/input_limits.hpp"
#include "core/nearest.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "frameworks/routing.hpp"
#include "jobs/job_view.hpp"
#include "process/launch.hpp"
#include "worker/foreground_attempt.hpp"

namespace queue {
namespace {

HandlerConfig handler_to_run(const Config& config, const std::string& name) {
  if (config.path.empty()) {
    throw InputError(
        "there is no config, and only a config can name handlers\nRun `queue init`, or give --config FILE.");
  }
  const auto found = config.handlers.find(name);
  if (found == config.handlers.end()) {
    throw InputError(
        fmt::format("the config has no handler {}{}", excerpt(name), did_you_mean_key(name, config.handlers)));
  }
  HandlerConfig handler = found->second;
  handler.env = expand_env(handler, own_environment());
  return handler;
}

Job job_to_run(const Arguments& arguments, const HandlerConfig& handler) {
  Job job{.id = random_name(job_id_bytes), .payload = arguments.text("PAYLOAD").value_or("")};
  job.batch = std::make_shared<const Batch>(
      Batch{.queue = arguments.name("--queue").value_or("default"),
            .handler = handler.name,
            .group = arguments.name("--group").value_or(handler.concurrency_group.value_or(""))});
  job.traceparent = selected_traceparent(arguments).value_or("");
  if (job.payload == "-") job.payload = read_descriptor(STDIN_FILENO, "the payload", max_payload_bytes);
  if (handler.framework) job.job_class = route_message(handler, job.payload).job_class;
  return job;
}

std::string failure_for_people(const Outcome& outcome) {
  if (outcome.handled) return "the attempt failed, and the framework has handled that: " + outcome.text;
  switch (outcome.kind) {
    case OutcomeKind::failed: return "the attempt failed: " + outcome.text;
    case OutcomeKind::dead: return "the attempt failed, and the job would be dead at once: " + outcome.text;
    case OutcomeKind::later: return "the job was put off: " + outcome.text;
    case OutcomeKind::unstarted: return "the handler cannot start: " + outcome.text;
    default: return "interrupted";
  }
}

ExitStatus run_handler(const Arguments& arguments) {
  const Config config = selected_config_without_store(arguments);
  const HandlerConfig handler = handler_to_run(config, *arguments.name("HANDLER"));
  // As in a pool.
  ::setenv("QUEUE_CONFIG", config.path.c_str(), 1);
  for (const char* name : {"QUEUE_HTTP_TOKEN", "QUEUE_HTTP_ADMIN_TOKEN"}) ::unsetenv(name);

  JobProgress progress;
  const auto [outcome, took] = attempt_in_foreground(config, handler, job_to_run(arguments, handler),
                                                     [&](const Job&, const std::string& json) { progress.show(json); });
  progress.erase();
  const bool has_succeeded = outcome.kind == OutcomeKind::succeeded;
  if (arguments.json()) {
    const std::optional<std::string_view> text = outcome.text;
    JsonObject report;
    report.add("outcome", name_of(outcome.kind));
    if (outcome.handled) report.add("handled", true);
    add_users_bytes(report, "result", has_succeeded ? text : std::nullopt);
    print(report.add("error", has_succeeded ? std::nullopt : text).add("took_ms", whole_ms(took)).line());
  } else if (has_succeeded) {
    print_users_bytes(outcome.text);
  }
  if (!has_succeeded) throw StateError(failure_for_people(outcome));
  return ExitStatus::done;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Try a handler: make one attempt here, with no store, and print the result",
          .operands = {{"HANDLER", "The handler's name in the config"},
                       {"PAYLOAD", "Any text, or - for stdin; after -- if it looks like a flag", false}},
          .flags = {{"--queue", "Q", "The queue that the handler is told; \"default\" if left out"},
                    {"--group", "G", "The group that it is told; no limit applies"},
                    traceparent_flag},
          .examples = {R"(queue run summarize '{"doc":7}')",
                       "queue job \"$id\" --json | jq -j .payload | queue run summarize -"},
          .run = run_handler};
}

}  // namespace queue
