#include <fmt/core.h>

#include <cstdlib>

#include "cli/commands/commands.hpp"
#include "core/json_text.hpp"
#include "core/json_writer.hpp"
#include "worker/runners/update_socket.hpp"

namespace queue {
namespace {

std::string progress_as_json(const std::string& value) {
  std::string json;
  try {
    append_compact_json(json, value);
  } catch (const InputError&) {
    json = Json(value).text();
  }
  if (json.size() > max_progress_bytes) {
    throw InputError(fmt::format("the progress is {} bytes long; the limit is {}", json.size(), max_progress_bytes));
  }
  return json;
}

ExitStatus run_progress(const Arguments& arguments) {
  JobUpdate update{.log = arguments.text("--log")};
  if (const auto value = arguments.text("VALUE")) update.progress = progress_as_json(*value);
  if (!update.progress && !update.log)
    throw InputError("queue progress needs VALUE or --log\nSee `queue progress --help`.");
  const char* address = std::getenv("QUEUE_PROGRESS");
  const char* job = std::getenv("QUEUE_JOB_ID");
  if (address == nullptr || job == nullptr) {
    throw InputError(
        "queue progress works only in an exec job, which has $QUEUE_JOB_ID and $QUEUE_PROGRESS\n"
        R"(Try the handler with `queue run`. A warm one writes {"id":...,"progress":...} before its reply.)");
  }
  send_update(address, job, update);
  return ExitStatus::done;
}

}  // namespace

Command progress_command() {
  return {.name = "progress",
          .summary = "In an exec job: say how far it has come, or log a line with its id and group",
          .operands = {{"VALUE", "JSON of up to 2 KiB; any other text counts as a string", false}},
          .flags = {{"--log", "TEXT", "A line for the pool's log"}},
          .examples = {R"(queue progress '{"page":3,"of":40}')", R"(queue progress --log "opened the file")"},
          .run = run_progress};
}

}  // namespace queue
