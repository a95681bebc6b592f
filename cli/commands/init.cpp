#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "cli/commands/commands.hpp"
#include "cli/output/output.hpp"
#include "config/framework.hpp"
#include "config/load.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"
#include "frameworks/detect/application.hpp"
#include "process/launch.hpp"

namespace queue {
namespace {

constexpr std::string_view starter_config = R"toml(# Try it:
#   queue push hello world
#   queue work --once
#   queue jobs

# Without a URL, jobs are kept in a private store in .queue, beside this file.
[redis]
# url = "redis://localhost:6379/0"

# The pool grows with the backlog, as far as CPUs and memory allow.
[pool]
min_workers = 1
max_workers = "auto"

# A handler is any program. The payload is its stdin and the result is its stdout; exit 0 succeeds.
[handlers.hello]
command = 'echo "hello, $(cat)"'
timeout = "1m"
# max_attempts = 20
# concurrency_group = "provider"
# cost_units = 5

# Limits and budgets hold across every supervisor that shares the store.
# [groups.provider]
# concurrency_limit = 3
# cost_budget = 12
# rate_limit = "500/1m"
)toml";

void write_new_config(const std::string& path, std::string_view text) {
  const auto failure = [&](int number) {
    return InputError(fmt::format("cannot write {}: {}", path, std::generic_category().message(number)));
  };
  std::FILE* file = std::fopen(path.c_str(), "wxe");
  if (file == nullptr && errno == EEXIST) throw StateError(fmt::format("{} already exists; it is left as it is", path));
  if (file == nullptr) throw failure(errno);
  const bool written = std::fwrite(text.data(), text.size(), 1, file) == 1;
  if (std::fclose(file) != 0 || !written) {
    const int number = errno;
    std::remove(path.c_str());
    throw failure(number);
  }
}

void init_application(const Arguments& arguments, const std::string& path) {
  const Framework framework = naming("--framework", [&] { return parse_framework(*arguments.text("--framework")); });
  DetectedApplication application = detect_application(framework, ".", own_environment());
  // A handler runs in its config's folder.
  const std::string here = parse_config("", "").folder;
  std::error_code ignored;
  if (!std::filesystem::equivalent(parse_config("", path).folder, here, ignored)) run_in_folder(application, here);
  write_new_config(path, config_for(application));

  if (arguments.json()) {
    JsonObject report;
    report.add("config", path).add("guesses", JsonArray::of(application.guesses));
    return print(report.add("cautions", JsonArray::of(application.cautions)).line());
  }
  std::string text = fmt::format("Wrote {}, with these guesses:\n", printable(path));
  for (const std::string& guess : application.guesses) text += fmt::format("  {}\n", printable(guess));
  if (!application.cautions.empty()) text += "Before you start:\n";
  for (const std::string& caution : application.cautions) text += fmt::format("  {}\n", printable(caution));
  print(text + "Try:\n  queue doctor\n  queue work\n");
}

ExitStatus run_init(const Arguments& arguments) {
  const auto path = arguments.text("--config").value_or("queue.toml");
  if (arguments.has("--framework")) return init_application(arguments, path), ExitStatus::done;
  write_new_config(path, starter_config);
  print(arguments.json()
            ? JsonObject().add("config", path).line()
            : fmt::format("Wrote {}. Try:\n  queue push hello world\n  queue work --once\n", printable(path)));
  return ExitStatus::done;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Write a queue.toml to start from; never overwrites",
          .flags = {{"--framework", "NAME", "For the sidekiq, celery or laravel application in this folder"}},
          .examples = {"queue init", "queue init --framework sidekiq", "queue init --config /srv/app/queue.toml"},
          .run = run_init};
}

}  // namespace queue
