#include "cli/settings.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "cli/commands/schedule/options.hpp"
#include "config/diagnostics.hpp"
#include "config/load.hpp"
#include "config/passwords.hpp"
#include "config/redis_url.hpp"
#include "config/release.hpp"
#include "config/variables.hpp"
#include "core/text.hpp"
#include "probe/mounts.hpp"
#include "process/launch.hpp"
#include "redis/embedded/store_address.hpp"
#include "redis/link.hpp"

namespace queue {
namespace {

struct Override {
  std::string_view source;
  std::string value;
};

/// An empty value is usually a variable that was never set, and falling back would quietly reach another store.
std::optional<Override> override_from(const Arguments& arguments, std::string_view flag, const char* variable) {
  std::optional<Override> found;
  if (const auto given = arguments.text(flag)) {
    found = {flag, *given};
  } else if (const char* value = std::getenv(variable)) {
    found = {variable, value};
  }
  if (found && found->value.empty()) {
    throw InputError(fmt::format("{} is empty; give it a value or leave it out", found->source));
  }
  return found;
}

Config usable_config(const std::string& path) {
  try {
    return load_config(path, check_schedules);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot use the config\n{}", hide_passwords(error.what())));
  }
}

/// The container image sets QUEUE_REQUIRE_MOUNT, since its own file system does not last.
void refuse_throwaway_store(const std::string& state_dir) {
  const char* required = std::getenv("QUEUE_REQUIRE_MOUNT");
  if (required == nullptr || *required == '\0' || !is_on_root_mount(state_dir)) return;
  throw InputError(
      fmt::format("there is no Redis URL and {} is not on a mount, so its jobs would vanish with this container\n"
                  "Set QUEUE_REDIS_URL, or mount a volume there. For a trial, set QUEUE_REQUIRE_MOUNT to nothing.",
                  printable(state_dir)));
}

std::string expanded_url(const std::string& written) {
  return naming("redis.url", [&] {
    std::string url = expand_url(written, own_environment());
    check_redis_url(url);
    return url;
  });
}

/// Takes the links of the config's folder out of the path, so that a command keeps its store through a deploy.
std::string state_dir_in_real_folder(const Config& config) {
  const std::string& state_dir = config.redis.state_dir;
  std::error_code error;
  const std::string real_folder = std::filesystem::canonical(config.folder, error);
  if (error || !state_dir.starts_with(config.folder + '/')) return state_dir;
  return std::filesystem::path(real_folder) / state_dir.substr(config.folder.size() + 1);
}

std::string store_in_release_advice(const Config& config) {
  return fmt::format(
      "{} is a symbolic link, so a private store in it is left behind, with its jobs, by the next deploy; set "
      "redis.state_dir to a lasting folder, and move a release's .queue there if it has one",
      printable(config.folder));
}

Config with_overrides(Config config, const Arguments& arguments, bool needs_url = true) {
  RedisConfig& redis = config.redis;
  if (const auto url = override_from(arguments, "--redis", "QUEUE_REDIS_URL")) {
    naming(url->source, [&] { check_redis_url(url->value); });
    redis.url = url->value;
  } else if (!redis.url.empty()) {
    try {
      redis.url = expanded_url(redis.url);
    } catch (const InputError&) {
      if (needs_url) throw;
    }
  } else {
    redis.state_dir = state_dir_in_real_folder(config);
    if (state_dir_is_in_release(config)) config.warnings.push_back(store_in_release_advice(config));
    warn_of_private_source(config, arguments);
  }
  if (const auto name = override_from(arguments, "--namespace", "QUEUE_NAMESPACE")) {
    naming(name->source, [&] { check_namespace(name->value); });
    redis.name_space = name->value;
  }
  return config;
}

}  // namespace

void warn_of_private_source(Config& config, const Arguments& arguments) {
  if (!config.redis.url.empty() || arguments.has("--redis") || std::getenv("QUEUE_REDIS_URL") != nullptr) return;
  for (const auto& [name, handler] : config.handlers) {
    if (!handler.framework || !handler.source.url.empty()) continue;
    config.warnings.push_back(
        fmt::format("{} has no Redis URL, so it would look for jobs in the private store, where no application pushes "
                    "them; set redis.url, or its source.url, to the application's Redis",
                    key_path("handlers", name)));
  }
}

Config selected_config(const Arguments& arguments) {
  const auto path = find_config(arguments.text("--config"));
  return with_overrides(path ? usable_config(*path) : Config{}, arguments);
}

Config selected_config_without_store(const Arguments& arguments) {
  const auto path = find_config(arguments.text("--config"));
  return with_overrides(path ? usable_config(*path) : Config{}, arguments, false);
}

Config selected_config_at(const std::string& path, const Arguments& arguments) {
  return with_overrides(usable_config(path), arguments);
}

void refuse_new_store_in_release(const Config& config) {
  if (!state_dir_is_in_release(config) || private_store_exists(config.redis.state_dir)) return;
  throw StoreError(StoreFault::input, "no store was made: " + store_in_release_advice(config));
}

Config selected_config_with_store(const Arguments& arguments) {
  auto config = selected_config(arguments);
  if (config.path.empty() && config.redis.url.empty()) {
    throw InputError(
        "there is no config and no Redis URL\n"
        "Run `queue init` to write a queue.toml here, or give --config FILE or --redis URL.");
  }
  if (config.redis.url.empty()) refuse_throwaway_store(config.redis.state_dir);
  return config;
}

}  // namespace queue
