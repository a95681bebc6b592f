#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "config/redis_url.hpp"
#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"

namespace queue {
namespace {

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

/// Text that the application puts together from others.
bool is_computed(Tokens expression) {
  return std::ranges::any_of(expression, [](const Token& token) {
    constexpr std::array joiners{"+", "%", "<", "format", "join", "urljoin", "replace", "sub", "gsub", "merge"};
    return token.is_string ? token.text.find_first_of("{%$") != std::string::npos
                           : std::ranges::count(joiners, token.text) > 0;
  });
}

/// Nothing if a part does not fit in a URL.
std::optional<RedisUrl> with_parts(RedisUrl url, const ByName<std::string>& parts) {
  if (parts.empty()) return url;
  if (url.hosts.size() != 1 || url.sentinel_service) return std::nullopt;
  const auto part = [&](std::string_view key, const std::string& usual) {
    const auto found = parts.find(key);
    return found == parts.end() ? usual : found->second;
  };
  try {
    const RedisUrl place = parse_redis_url(fmt::format("redis://{}:{}/{}", part("host", url.hosts[0].host),
                                                       part("port", std::to_string(url.hosts[0].port)),
                                                       part("db", std::to_string(url.database))));
    url.hosts = place.hosts;
    url.database = place.database;
    return url;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

void choose_queues(const QueueClues& clues, DetectedApplication& application) {
  std::vector<std::string>& queues = application.queues;
  add_new_queues(clues.served, queues);
  if (!std::ranges::all_of(clues.served, is_plain_queue)) {
    application.cautions.push_back(fmt::format("A queue's name in {} is computed. Add it to from.", clues.served_in));
  }
  std::string origin = "as in " + clues.served_in;
  if (queues.empty()) {
    origin = "the default queue, and those that the source declares for its jobs";
    std::vector<std::string> declared;
    add_new_queues(clues.declared, declared);
    std::erase_if(declared, [&](const std::string& name) { return std::ranges::count(clues.of_others, name) > 0; });
    add_new_queues({clues.default_queue}, queues);
    add_new_queues(declared, queues);
    if (queues.empty()) queues = {"default"};
  }
  application.guesses.push_back(fmt::format("from: {}; {}", fmt::join(queues, ", "), origin));
  std::vector<std::string> doubtful = queues;
  add_new_queues({clues.default_queue}, doubtful);
  for (const auto* names : {&clues.declared, &clues.of_others, &clues.mentioned}) add_new_queues(*names, doubtful);
  doubtful.erase(doubtful.begin(), doubtful.begin() + std::ssize(queues));
  if (doubtful.empty()) return;
  application.cautions.push_back(fmt::format(
      "Jobs may also go to {}. Add to from what no other worker or program reads.", fmt::join(doubtful, ", ")));
}

void add_redis_clues(Tokens expression, RedisClues& clues) {
  clues.is_partial = clues.is_partial || is_computed(expression);
  for (const Token& token : expression) {
    if (!token.is_string) continue;
    if (is_variable_name(token.text)) clues.variables.push_back(token.text);
    if (token.text.find("://") == std::string::npos || is_computed({&token, 1})) continue;
    if (clues.fallback.empty()) clues.fallback = token.text;
    clues.is_partial = clues.is_partial || clues.fallback != token.text;
  }
}

std::string use_variable(const Project& project, const std::string& name, DetectedApplication& application) {
  if (!project.exported(name)) {
    application.cautions.push_back(
        fmt::format("Export {} before you run queue{}.", name,
                    project.variable(name) ? ", which reads neither .env nor the Procfile" : ""));
  }
  return fmt::format("${{{}}}", name);
}

void choose_redis(const Project& project, const RedisClues& clues, DetectedApplication& application) {
  const auto choose = [&](std::string url, const std::string& origin, bool is_whole) {
    application.guesses.push_back(fmt::format("redis.url: {}; {}", url, origin));
    application.url = std::move(url);
    if (is_whole && !clues.is_partial) return;
    application.cautions.emplace_back(
        "Check redis.url: the application has Redis settings that could not be worked out. The URL must have its "
        "host, port, database and password.");
  };
  const auto choose_variable = [&](const std::string& name, const std::string& origin) {
    choose(use_variable(project, name, application), origin, clues.parts.empty());
  };
  const auto choose_url = [&](const RedisUrl& url, const std::string& origin) {
    const auto whole = with_parts(url, clues.parts);
    choose(describe_redis_url(whole.value_or(url)), origin, whole.has_value());
  };
  for (const std::string& name : clues.variables) {
    const std::string value = project.variable(name).value_or("");
    if (value.empty()) continue;
    if (const std::string_view other = shell_variable(value); !other.empty()) {
      return choose_variable(std::string(other), "what the Procfile gives to " + name);
    }
    const auto url = usable_url(value, name, application);
    if (project.exported(name) || !url || url->has_login()) {
      return choose_variable(name, "the variable that the application reads");
    }
    return choose_url(*url, name + " in the Procfile or .env");
  }
  const std::string name = clues.variables.empty() ? "REDIS_URL" : clues.variables.back();
  const auto url = clues.fallback.empty() ? std::nullopt : usable_url(clues.fallback, "the source", application);
  if (!url || url->has_login()) {
    return choose_variable(name, url ? "the URL in the source has a password" : "it must be the application's Redis");
  }
  choose_url(*url, clues.variables.empty() || !clues.parts.empty()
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
