#include <fmt/format.h>

#include <algorithm>
#include <array>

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
std::string connection_in(const WorkerLine& worker) {
  const auto& words = worker.words;
  const auto command = std::ranges::find(words, "queue:work");
  return words.end() - command > 1 && !command[1].starts_with('-') ? command[1] : "";
}

LaravelConnection choose_laravel_command(const Project& project, const WorkerLine& worker,
                                         DetectedApplication& application) {
  const auto file = laravel_config(project, "queue.php", {"default"});
  const std::string usual = php_setting(project, php_entry(file, {"default"})).value.value_or("redis");
  const std::string named = connection_in(worker);
  auto connection = redis_connection(project, named.empty() ? usual : named);
  if (connection && adopt_command(worker, application)) return *connection;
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

/// What may be copied: no login, no options and nothing that is computed.
bool is_address_part(const PhpSetting& setting) {
  std::string value = setting.value.value_or("");
  if (const std::size_t scheme = value.find("://"); scheme != std::string::npos) value.erase(0, scheme + 3);
  return setting.is_understood &&
         (value.empty() || (is_plain_word(value) && value.find_first_of(":,=@+") == std::string::npos));
}

/// Laravel takes from `database` and `password` what its URL leaves out.
bool adds_to_url(std::string_view text, const std::string& database, const std::string& password) {
  const std::string_view rest = text.substr(text.find_last_of('@') + 1);
  const bool has_login = rest.size() < text.size();
  const bool has_database = !rest.ends_with('/') && std::ranges::count(rest, '/') > (has_login ? 0 : 2);
  return (!has_database && !database.empty() && database != "0") || (!has_login && !password.empty());
}

/// Puts the URL together from `host`, `port` and the like.
void choose_laravel_server(const Project& project, Tokens file, const std::string& name,
                           DetectedApplication& application) {
  const auto setting = [&](std::string_view key) {
    return php_setting(project, php_entry(file, {"redis", name, key}));
  };
  const PhpSetting url = setting("url");
  const PhpSetting host = setting("host");
  const PhpSetting password = setting("password");
  const bool has_url = !url.value.value_or("").empty();
  const bool has_plain_parts = std::ranges::all_of(std::array{"host", "port", "database", "username"},
                                                   [&](auto key) { return is_address_part(setting(key)); });
  const bool is_understood = url.is_understood && password.is_understood && has_plain_parts;
  if (has_url || !host.value || !is_understood) {
    RedisClues clues{.fallback = url.value.value_or("")};
    if (!url.variable.empty()) clues.variables = {url.variable};
    clues.is_partial =
        has_url ? adds_to_url(*url.value, setting("database").value.value_or(""), password.value.value_or(""))
                : !is_understood;
    return choose_redis(project, clues, application);
  }
  const auto part = [&](std::string_view key, const char* usual) {
    const PhpSetting found = setting(key);
    const std::string value = found.value.value_or("");
    if (value.empty()) return std::string(usual);
    return project.exported(found.variable) ? use_variable(project, found.variable, application) : value;
  };
  std::string login = part("username", "");
  if (password.value.value_or("").find('%') != std::string::npos) {
    // A variable's % is read as an escape in a URL, and Laravel needs its own variable as it is.
    login += ":${REDIS_PASSWORD_ENCODED}";
    application.cautions.emplace_back(
        "Export REDIS_PASSWORD_ENCODED before you run queue: Laravel's Redis password, with each % written as %25.");
  } else if (!password.value.value_or("").empty()) {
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

void add_php_queues(const SourceFile& file, QueueClues& clues) {
  constexpr std::size_t max_function_tokens = 200;
  clues.declare(strings_after(file.tokens, {"onQueue|allOnQueue", "("}));
  clues.declare(strings_after(file.tokens, {"#", "[", "OnQueue|Queue", "("}));
  if (file.path.native().starts_with("app/Jobs/") ||
      !after_each(file.tokens, {"ShouldQueue|ShouldQueueAfterCommit|ShouldBroadcast|Queueable"}).empty()) {
    clues.declare(strings_after(file.tokens, {"public|protected|string", "$", "queue|broadcastQueue", "="}));
    clues.declare(strings_after(file.tokens, {"this", "->", "queue|broadcastQueue", "="}));
  }
  for (Tokens rest : after_each(file.tokens, {"function", "viaQueue|viaQueues|broadcastQueue"})) {
    rest = rest.first(std::min(rest.size(), max_function_tokens));
    const auto end = std::ranges::find_if(rest, [](const Token& token) { return token.is("}"); });
    clues.declare(strings_after({rest.begin(), end}, {"return|=>"}));
  }
  if (file.path == "config/horizon.php") {
    for (const Tokens list : expressions_after(file.tokens, {"queue", "=>"}, Language::php)) {
      clues.declare(strings_after(list, {"[|,"}));
    }
  }
  for (const auto& names : {strings_after(file.tokens, {"pushOn|laterOn|OnQueue|Queue", "("}),
                            strings_after(file.tokens, {"$|->", "queue|broadcastQueue", "="})}) {
    clues.mentioned.insert(clues.mentioned.end(), names.begin(), names.end());
  }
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

void detect_laravel(Project& project, DetectedApplication& application) {
  if (!project.has("artisan")) throw InputError("there is no Laravel application here: the file artisan is missing");
  const auto sources = project.sources(Language::php, {"queue", "pushon", "lateron", R"(namespace app\jobs)"});
  const auto [worker, others] = choose_worker(project, {"artisan", "queue:work"}, application);
  const LaravelConnection connection = choose_laravel_command(project, worker, application);

  QueueClues queues{
      .served = option_items(worker, {"--queue"}), .served_in = "the Procfile", .default_queue = connection.queue};
  for (const SourceFile& file : sources) add_php_queues(file, queues);
  for (const WorkerLine& other : others) {
    std::ranges::move(option_items(other, {"--queue"}), std::back_inserter(queues.of_others));
  }
  choose_queues(queues, application);
  choose_laravel_redis(project, connection.redis, application);
  application.example_class = example_php_job(sources);
}

}  // namespace queue
