#include <fmt/core.h>
#include <unistd.h>

#include "cli/await.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/push_lines.hpp"
#include "cli/input/job_options.hpp"
#include "cli/input/traceparent.hpp"
#include "cli/output/job_progress.hpp"
#include "cli/output/output.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "core/file.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "core/wall_time.hpp"
#include "frameworks/routing.hpp"
#include "jobs/explain.hpp"
#include "jobs/operations.hpp"
#include "jobs/push_batch.hpp"

namespace queue {
namespace {

ExitStatus report_answer(const JobDetails& answer, bool is_duplicate, bool json) {
  const JobView& job = answer.view;
  const auto& result = answer.result;
  if (json) {
    auto report = to_json_with_history(job);
    report.add("duplicate", is_duplicate);
    add_users_bytes(report, "result", result);
    print(report.line());
  } else if (result) {
    print_users_bytes(*result);
  }
  if (!result) {
    const std::string end = job.state == "failed" ? "has failed, and any retry is its framework's" : "is " + job.state;
    throw StateError(fmt::format("job {} {}{}", job.id, end, job.error ? ": " + *job.error : ""));
  }
  return ExitStatus::done;
}

/// A long silence with no supervisor running, or behind a pause, would look like a hang.
void tell_obstacle(Client& client, const std::string& id) {
  try {
    const auto why = explain_job(client, id);
    if (why.reason) tell(fmt::format("job {}: {}", id, why.message), "note: ");
  } catch (const StoreError&) {
    // The job has just ended, or the next look will meet the same fault.
  }
}

ExitStatus wait_for_job(Client& client, const std::string& id, bool is_duplicate, std::optional<Duration> timeout,
                        bool json) {
  std::optional<JobDetails> answer;
  JobProgress progress;
  const auto patient_until = Clock::now() + 3s;
  auto explain_at = patient_until;
  const auto awaited = await_end(client, "ended:" + id, timeout, [&] {
    // With no supervisor running, nothing else would expire the job.
    if (Clock::now() > patient_until) client.catch_up();
    answer = job_answer(client, id, [&](std::string_view said) { progress.show(said); });
    if (!answer && Clock::now() > explain_at) {
      explain_at = Instant::max();
      tell_obstacle(client, id);
    }
    return answer.has_value();
  });
  progress.erase();
  try {
    forget_answer(client, id);
  } catch (const StoreError&) {
    // The store drops an answer that nobody collects.
  }
  if (awaited == Awaited::ended) return report_answer(*answer, is_duplicate, json);
  throw StateError(fmt::format("{0}; job {1} has not ended and is still in the store\nSee `queue why {1}`.",
                               awaited == Awaited::timed_out ? "timed out" : "interrupted", id));
}

void tell_surprises(const PushOptions& options, const std::string& id, bool is_duplicate) {
  if (is_duplicate) {
    tell(options.unique
             ? fmt::format("a duplicate, so nothing was added: job {} has the unique key {}", id,
                           excerpt(*options.unique))
             : fmt::format("a duplicate, so no job was added: job {} has the debounce key {}, and now this payload", id,
                           excerpt(*options.debounce)),
         "note: ");
  }
  if (options.expires_at && WallTime(*options.expires_at) <= wall_now() && !(is_duplicate && options.unique)) {
    tell(fmt::format("the time in --expires has passed, so job {} will not start", id), "note: ");
  }
}

ExitStatus run_push(const Arguments& arguments) {
  if (arguments.has("--timeout") && !arguments.has("--wait")) throw InputError("--timeout needs --wait");
  const auto timeout = arguments.duration("--timeout");
  NewJob job{.options = options_from_flags(arguments)};
  if (arguments.has("--jsonl")) {
    arguments.refuse_together("--jsonl", "HANDLER");
    arguments.refuse_together("--jsonl", "--wait");
    return push_lines(arguments, job.options);
  }
  if (!arguments.has("HANDLER")) throw InputError("queue push needs HANDLER or --jsonl\nSee `queue push --help`.");
  check_options(job.options);
  job.options.awaited = arguments.has("--wait");
  job.handler = *arguments.name("HANDLER");
  auto config = selected_config_with_store(arguments);
  job.payload = arguments.text("PAYLOAD").value_or("");
  if (job.payload == "-") job.payload = read_descriptor(STDIN_FILENO, "the payload", max_payload_bytes);
  hint_if_unknown(config, job.handler);
  add_class_options(config, job);

  CommandSession session(std::move(config));
  PushBatch batch;
  const PushOptions options = job.options;
  batch.add(std::move(job));
  const auto pushed = batch.push(session.client);
  if (pushed.ids.empty()) throw StoreError(StoreFault::full, pushed.refusal);
  const auto& id = pushed.ids.front();
  const bool is_duplicate = pushed.duplicates.front();
  if (!arguments.json()) tell_surprises(options, id, is_duplicate);
  if (arguments.has("--wait")) return wait_for_job(session.client, id, is_duplicate, timeout, arguments.json());
  try {
    print(id_line(id, is_duplicate, arguments.json()));
  } catch (const OutputError& error) {
    throw StateError(fmt::format("{}; the job was pushed, as {}", error.what(), id));
  }
  return ExitStatus::done;
}

}  // namespace

Command push_command() {
  return {.name = "push",
          .summary = "Add a job, or a file of them, and print the ids",
          .operands = {{"HANDLER", "The handler's name in the config", false},
                       {"PAYLOAD", "Any text, or - for stdin; after -- if it looks like a flag", false}},
          .flags = {{"--queue", "Q", "The queue; \"default\" if left out"},
                    {"--group", "G", "A group whose limits apply too, such as a tenant"},
                    {"--concurrency-group", "G", "The provider's group, in place of the handler's"},
                    {"--limit", "N", "Start only while fewer than N jobs of its group run"},
                    {"--cost", "N", "Cost units, in place of the handler's"},
                    {"--tokens", "N", "Tokens, in place of the handler's"},
                    {"--memory", "SIZE", "The memory that it needs, such as 600MiB, in place of the handler's"},
                    {"--priority", "N", "From -100 to 100; higher goes first"},
                    {"--delay", "D", "Start no sooner than this, such as 30s or 1h30m"},
                    {"--at", "TIME", "Start no sooner than this: RFC 3339 with an offset, or Unix seconds"},
                    {"--expires", "D|TIME", "Cancel it if it has not started by then, and start no retry after"},
                    {"--order", "KEY", "Jobs with this key run one at a time, in push order"},
                    {"--debounce", "KEY", "Until this key's job starts, replace its payload and restart its --delay"},
                    {"--max-delay", "D", "Put a debounced job off for no longer than this in all"},
                    {"--unique", "KEY", "While a job with this key is unfinished, print its id instead"},
                    {"--unique-for", "D", "Keep the key for this long after the job ends"},
                    traceparent_flag,
                    {"--wait", "", "Wait for the job, and print its result instead"},
                    {"--timeout", "D", "Stop waiting after this long; the job stays"},
                    {"--jsonl", "FILE", "A job a line, or - for stdin; the flags above are their defaults"}},
          .examples = {R"(queue push summarize '{"doc":7}' --group tenant:acme --cost 5)",
                       "queue push thumbnail - --wait --timeout 1m < photo.jpg > small.jpg",
                       R"(echo '{"handler":"summarize","payload":{"doc":7}}' | queue push --jsonl -)"},
          .run = run_push};
}

}  // namespace queue
