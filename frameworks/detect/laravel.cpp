#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "frameworks/detect/detectors.hpp"
#include "frameworks/detect/php_config.hpp"

namespace queue {
namespace {

/// What Laravel 11 and 12 use for a section that the application leaves out, if vendor/ is not there to say.
constexpr std::string_view laravel_defaults = R"php(return [
  'default' => env('QUEUE_CONNECTION', 'database'),
  'connections' => ['redis' => [
    'driver' => 'redis', 'connection' => env('REDIS_QUEUE_CONNECTION', 'default'), 'queue' => env('REDIS_QUEUE', 'default'),
  ]],
  'redis' => [
    'options' => ['prefix' => env('REDIS_PREFIX', Str::slug(env('APP_NAME', 'laravel'), '_').'_database_')],
    'default' => [
      'url' => env('REDIS_URL'), 'host' => env('REDIS_HOST', '127.0.0.1'), 'port' => env('REDIS_PORT', '6379'),
      'username' => env('REDIS_USERNAME'), 'password' => env('REDIS_PASSWORD'), 'database' => env('REDIS_DB', '0'),
    ],
  ],
];)php";

/// The first of the application's file, the framework's and the defaults that has an entry under `section`.
std::vector<Token> laravel_config(const Project& project, const std::string& file,
                                  std::initializer_list<std::string_view> section) {
  for (const auto* folder : {"config/", "vendor/laravel/framework/config/"}) {
    auto tokens = tokens_of(project.read(folder + file), Language::php);
    if (!php_entry(tokens, section).empty()) return tokens;
  }
  return tokens_of(laravel_defaults, Language::php);
}

struct LaravelConnection {
  std::string name;
  std::string redis;  ///< its name in config/database.php
  std::string queue;
};

std::optional<LaravelConnection> redis_connection(const Project& project, const std::string& name) {
  const auto file = laravel_config(project, "queue.php", {"connections", name});
  const auto setting = [&](std::string_view key) {
    return php_setting(project, php_entry(file, {"connections", name, key})).value;
  };
  if (setting("driver") != "redis") return std::nullopt;
  return LaravelConnection{name, setting("connection").value_or("default"), setting("queue").value_or("default")};
}

/// The connection that `queue:work` is given, if any.
std::string connection_in(const std::vector<WorkerLine>& workers) {
  if (workers.empty()) return "";
  const auto& words = workers.front().words;
  const auto command = std::ranges::find(words, "queue:work");
  return words.end() - command > 1 && !command[1].starts_with('-') ? command[1] : "";
}

LaravelConnection choose_laravel_command(const Project& project, const std::vector<WorkerLine>& workers,
                                         DetectedApplication& application) {
  const auto file = laravel_config(project, "queue.php", {"default"});
  const std::string usual = php_setting(project, php_entry(file, {"default"})).value.value_or("redis");
  const std::string named = connection_in(workers);
  auto connection = redis_connection(project, named.empty() ? usual : named);
  if (connection && adopt_command(workers, application)) return *connection;
  if (!connection) {
    connection = redis_connection(project, "redis").value_or(LaravelConnection{"redis", "default", "default"});
    application.cautions.push_back(
        fmt::format("The application's queue connection is {}, which is not Redis. Set QUEUE_CONNECTION=redis.",
                    excerpt(named.empty() ? usual : named)));
  }
  application.command = {"php", "artisan", "queue:work"};
  if (connection->name != usual) application.command.push_back(connection->name);
  application.guesses.push_back(fmt::format("command: artisan's worker on the connection {}", connection->name));
  return *connection;
}

/// Puts the URL together from `host`, `port` and the like.
void choose_laravel_server(const Project& project, Tokens file, const std::string& name,
                           DetectedApplication& application) {
  const auto setting = [&](std::string_view key) {
    return php_setting(project, php_entry(file, {"redis", name, key}));
  };
  const PhpSetting url = setting("url");
  const PhpSetting host = setting("host");
  if (!url.value.value_or("").empty() || !host.value) {
    RedisClues clues{.fallback = url.value.value_or("")};
    if (!url.variable.empty()) clues.variables = {url.variable};
    return choose_redis(project, clues, application);
  }
  const auto part = [&](std::string_view key, const char* usual) {
    const PhpSetting found = setting(key);
    const std::string value = found.value.value_or("");
    if (value.empty()) return std::string(usual);
    return project.exported(found.variable) ? use_variable(project, found.variable, application) : value;
  };
  std::string login = part("username", "");
  if (const PhpSetting password = setting("password"); !password.value.value_or("").empty()) {
    login += ':' + use_variable(project, password.variable.empty() ? "REDIS_PASSWORD" : password.variable, application);
  } else {
    login.clear();  // a user alone would be taken for the password
  }
  if (!login.empty()) login += '@';
  const std::size_t scheme = host.value->find("://");
  const std::string place = scheme == std::string::npos ? part("host", "127.0.0.1") : host.value->substr(scheme + 3);
  const bool has_tls = host.value->starts_with("tls://") || setting("scheme").value == "tls";
  application.url = host.value->starts_with('/') || place.starts_with('/')
                        ? fmt::format("unix://{}{}?db={}", login, place, part("database", "0"))
                        : fmt::format("{}://{}{}:{}/{}", has_tls ? "rediss" : "redis", login, place,
                                      part("port", "6379"), part("database", "0"));
  application.guesses.push_back(fmt::format(
      "redis.url: {}; Laravel's Redis connection {}, with the environment and .env", application.url, name));
}

void choose_laravel_redis(const Project& project, const std::string& name, DetectedApplication& application) {
  const auto file = laravel_config(project, "database.php", {"redis"});
  choose_laravel_server(project, file, name, application);
  Tokens written = php_entry(file, {"redis", name, "prefix"});
  if (written.empty()) written = php_entry(file, {"redis", name, "options", "prefix"});
  if (written.empty()) written = php_entry(file, {"redis", "options", "prefix"});
  const PhpSetting prefix = php_setting(project, written);
  application.prefix = prefix.value.value_or("");
  if (prefix.is_understood) {
    application.guesses.push_back(
        fmt::format("source.prefix: {}; Laravel's Redis prefix, with the environment and .env",
                    application.prefix.empty() ? "none" : application.prefix));
  } else {
    application.cautions.emplace_back(
        "Set source.prefix: Laravel's Redis prefix could not be worked out. `queue doctor` finds it while a job "
        "waits.");
  }
}

std::vector<std::string> queues_in_php(const std::vector<SourceFile>& sources) {
  std::vector<std::string> queues;
  for (const SourceFile& file : sources) {
    const auto add = [&](const std::vector<std::string>& names) {
      queues.insert(queues.end(), names.begin(), names.end());
    };
    add(strings_after(file.tokens, {"onQueue|allOnQueue|pushOn|laterOn|OnQueue|Queue", "("}));
    add(strings_after(file.tokens, {"$|->", "queue|broadcastQueue", "="}));
    for (const Tokens rest : after_each(file.tokens, {"function", "viaQueue|viaQueues|broadcastQueue"})) {
      const auto end = std::ranges::find_if(rest, [](const Token& token) { return token.is("}"); });
      add(strings_after({rest.begin(), end}, {"return|=>"}));
    }
    if (file.path != "config/horizon.php") continue;
    for (const Tokens rest : after_each(file.tokens, {"queue", "=>"})) {
      add(strings_after(first_expression(rest, Language::php), {"[|,"}));
    }
  }
  return queues;
}

std::string example_php_job(const std::vector<SourceFile>& sources) {
  for (const SourceFile& file : sources) {
    const std::string name = file.path.stem();
    if (file.path.parent_path() == "app/Jobs" && is_plain_word(name) &&
        after_each(file.tokens, {"abstract", "class"}).empty()) {
      return R"(App\Jobs\)" + name;
    }
  }
  return R"(App\Jobs\Summarize)";
}

}  // namespace

void detect_laravel(const Project& project, DetectedApplication& application) {
  if (!project.has("artisan")) throw InputError("there is no Laravel application here: the file artisan is missing");
  const auto sources = project.sources(Language::php, {"queue", "pushon", "lateron", R"(namespace app\jobs)"});
  const auto workers = project.workers({"artisan", "queue:work"});
  const LaravelConnection connection = choose_laravel_command(project, workers, application);

  QueueClues queues{
      .served_in = "the Procfile", .default_queue = connection.queue, .in_source = queues_in_php(sources)};
  for (const std::string& list : option_values(workers, {"--queue"})) {
    for (const std::string_view name : split(list, ',')) queues.served.emplace_back(name);
  }
  choose_queues(queues, application);
  choose_laravel_redis(project, connection.redis, application);
  application.example_class = example_php_job(sources);
}

}  // namespace queue
