#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "config/passwords.hpp"
#include "config/redis_url.hpp"
#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"

namespace queue {
namespace {

bool may_hold_secret(const WorkerLine& worker) {
  return hide_passwords(worker.line) != worker.line || std::ranges::any_of(worker.words, [](const std::string& word) {
           const std::size_t equals = word.find('=');
           if (equals == std::string::npos || word.substr(equals).starts_with("=$")) return false;
           const std::string name = lowercase(word.substr(0, equals));
           return std::ranges::any_of(std::array{"pass", "secret", "token", "key", "dsn"},
                                      [&](const char* part) { return name.find(part) != std::string::npos; });
         });
}

/// Not a name that is put together when the application runs.
bool is_plain_queue(std::string_view name) {
  const bool is_tagged = name.starts_with('{') && name.ends_with('}');  // for a Cluster
  return name.size() <= max_name_bytes && is_plain_word(is_tagged ? name.substr(1, name.size() - 2) : name);
}

void add_new_queues(const std::vector<std::string>& names, std::vector<std::string>& queues) {
  constexpr std::size_t max_queues = 1000;
  for (const std::string& name : names) {
    if (queues.size() < max_queues && is_plain_queue(name) && std::ranges::count(queues, name) == 0)
      queues.push_back(name);
  }
}

bool is_variable_name(std::string_view text) {
  return !text.empty() && text.front() >= 'A' &&
         text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == std::string_view::npos;
}

std::optional<RedisUrl> usable_url(std::string_view text, std::string_view origin, DetectedApplication& application) {
  try {
    return parse_redis_url(text);
  } catch (const InputError& fault) {
    application.cautions.push_back(fmt::format(
        "The URL in {} will not do for redis.url: {}. The application's jobs must be in Redis.", origin, fault.what()));
    return std::nullopt;
  }
}

bool has_password(const RedisUrl& url) { return url.login.given() || url.sentinel_login.given(); }

}  // namespace

bool adopt_command(const std::vector<WorkerLine>& workers, DetectedApplication& application) {
  if (workers.empty()) return false;
  const WorkerLine& worker = workers.front();
  if (may_hold_secret(worker)) {
    application.cautions.push_back(fmt::format(
        "The Procfile's {} may hold a secret, so it was not copied; compare it with command.", worker.name));
    return false;
  }
  const bool is_plain =
      std::ranges::all_of(split(worker.line, ' '), [](auto word) { return word.empty() || is_plain_word(word); }) &&
      worker.words.front().find('=') == std::string::npos && worker.words.front() != "exec";
  application.command = is_plain ? worker.words : std::vector<std::string>{"/bin/sh", "-c", worker.line};
  application.guesses.push_back(fmt::format("command: the Procfile's {}", worker.name));
  return true;
}

void choose_queues(const QueueClues& clues, DetectedApplication& application) {
  std::vector<std::string>& queues = application.queues;
  add_new_queues(clues.served, queues);
  std::vector<std::string> all = queues;
  add_new_queues({clues.default_queue}, all);
  add_new_queues(clues.in_source, all);
  if (queues.empty()) {
    queues = all.empty() ? std::vector<std::string>{"default"} : all;
    application.guesses.push_back(
        fmt::format("from: {}; the default queue, and those that the source names outright", fmt::join(queues, ", ")));
    return;
  }
  application.guesses.push_back(fmt::format("from: {}; as in {}", fmt::join(queues, ", "), clues.served_in));
  all.erase(all.begin(), all.begin() + std::ssize(queues));
  if (all.empty()) return;
  application.cautions.push_back(
      fmt::format("Jobs may also go to {}. Add to from what no other worker reads.", fmt::join(all, ", ")));
}

void add_redis_clues(Tokens expression, RedisClues& clues) {
  for (const Token& token : expression) {
    if (!token.is_string) continue;
    if (is_variable_name(token.text)) clues.variables.push_back(token.text);
    const bool is_url =
        token.text.find("://") != std::string::npos && token.text.find_first_of("{%") == std::string::npos;
    if (is_url && clues.fallback.empty()) clues.fallback = token.text;
  }
}

std::string use_variable(const Project& project, const std::string& name, DetectedApplication& application) {
  if (!project.exported(name)) {
    application.cautions.push_back(fmt::format("Export {} before you run queue{}.", name,
                                               project.variable(name) ? ", which does not read .env" : ""));
  }
  return fmt::format("${{{}}}", name);
}

void choose_redis(const Project& project, const RedisClues& clues, DetectedApplication& application) {
  const auto choose = [&](std::string url, const std::string& origin) {
    application.guesses.push_back(fmt::format("redis.url: {}; {}", url, origin));
    application.url = std::move(url);
  };
  for (const std::string& name : clues.variables) {
    const std::string value = project.variable(name).value_or("");
    if (value.empty()) continue;
    const auto url = usable_url(value, name, application);
    if (project.exported(name) || !url || has_password(*url)) {
      return choose(use_variable(project, name, application), "the variable that the application reads");
    }
    return choose(describe_redis_url(*url), name + " in .env");
  }
  const std::string name = clues.variables.empty() ? "REDIS_URL" : clues.variables.back();
  const auto url = clues.fallback.empty() ? std::nullopt : usable_url(clues.fallback, "the source", application);
  if (!url || has_password(*url)) {
    return choose(use_variable(project, name, application),
                  url ? "the URL in the source has a password" : "it must be the application's Redis");
  }
  choose(describe_redis_url(*url),
         clues.variables.empty()
             ? "as in the source"
             : fmt::format(R"(the default, as {0} is not set. Where it is, write "${{{0}}}")", name));
}

bool adopt_concurrency(std::string_view digits, std::string_view origin, DetectedApplication& application) {
  int count = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, count).ptr != end || count < 1 || count > max_count) return false;
  application.concurrency = count;
  application.guesses.push_back(fmt::format("concurrency: {}; {}", count, origin));
  return true;
}

}  // namespace queue
