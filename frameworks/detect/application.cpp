#include "frameworks/detect/application.hpp"

#include <fmt/format.h>

#include "config/framework.hpp"
#include "core/json_text.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"

namespace queue {
namespace {

constexpr std::string_view application_config = R"toml(# Runs this {title} application's own worker. Try it:
#   queue doctor
#   queue work

# The application's Redis. Ours are the keys that start with {{queue}}.
[redis]
url = {url}

[handlers.app]
command = {command}
framework = "{framework}"
from = {from}
{optional_keys}
# Give a class of jobs its tenant, its provider and its cost.
# [handlers.app.jobs.'{job_class}']
# group = "tenant:{{{argument}}}"
# concurrency_group = "provider"
# cost_units = 5

# Each tenant gets these limits for itself, and tenants take turns.
# [groups."tenant:*"]
# concurrency_limit = 2

# [groups.provider]
# cost_budget = 12
# rate_limit = "500/1m"
)toml";

/// JSON's escapes are TOML's too.
std::string toml_string(std::string_view text) {
  std::string quoted;
  append_json_string(quoted, to_utf8(text));
  return quoted;
}

std::string toml_list(std::vector<std::string> texts) {
  for (std::string& text : texts) text = toml_string(text);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

bool is_shell_command(const std::vector<std::string>& command) { return command.front() == "/bin/sh"; }

std::string quoted_for_shell(std::string_view word) {
  if (is_plain_word(word)) return std::string(word);
  return fmt::format("'{}'", fmt::join(split(word, '\''), R"('\'')"));
}

}  // namespace

DetectedApplication detect_application(Framework framework, const std::string& folder,
                                       ByName<std::string> environment) {
  Project project(folder, std::move(environment));
  DetectedApplication application{.framework = framework};
  if (framework == Framework::sidekiq) detect_sidekiq(project, application);
  if (framework == Framework::celery) detect_celery(project, application);
  if (framework == Framework::laravel) detect_laravel(project, application);
  return application;
}

void run_in_folder(DetectedApplication& application, const std::string& folder) {
  std::string line = application.command.back();
  if (!is_shell_command(application.command)) {
    line = "exec";
    for (const std::string& word : application.command) line += ' ' + quoted_for_shell(word);
  }
  application.command = {"/bin/sh", "-c", fmt::format("cd {} && {}", quoted_for_shell(folder), line)};
}

std::string config_for(const DetectedApplication& application) {
  const bool is_laravel = application.framework == Framework::laravel;
  std::string optional_keys;
  if (!is_laravel)
    optional_keys += fmt::format("concurrency = {}  # jobs at once in one process\n", application.concurrency);
  if (!application.prefix.empty()) {
    optional_keys += fmt::format("source = {{ prefix = {} }}\n", toml_string(application.prefix));
  }
  const auto& command = application.command;
  return fmt::format(application_config, fmt::arg("title", title_of(application.framework)),
                     fmt::arg("url", toml_string(application.url)),
                     fmt::arg("command", is_shell_command(command) ? toml_string(command.back()) : toml_list(command)),
                     fmt::arg("framework", name_of(application.framework)),
                     fmt::arg("from", toml_list(application.queues)), fmt::arg("optional_keys", optional_keys),
                     fmt::arg("job_class", application.example_class),
                     fmt::arg("argument", is_laravel ? "data.tenant" : "args.0"));
}

}  // namespace queue
