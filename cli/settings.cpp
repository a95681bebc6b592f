#include "cli/settings.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "config/load.hpp"
#include "config/redis_url.hpp"
#include "core/text.hpp"
#include "probe/mounts.hpp"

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
    return load_config(path);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot use the config\n{}", error.what()));
  }
}

/// The container image asks for this.
void refuse_throwaway_store(const std::string& state_dir) {
  const char* required = std::getenv("QUEUE_REQUIRE_MOUNT");
  if (required == nullptr || *required == '\0' || !is_on_root_mount(state_dir)) return;
  throw InputError(
      fmt::format("there is no Redis URL and {} is not on a mount, so its jobs would vanish with this container\n"
                  "Set QUEUE_REDIS_URL, or mount a volume there. For a trial, set QUEUE_REQUIRE_MOUNT to nothing.",
                  printable(state_dir)));
}

}  // namespace

Config selected_config(const Arguments& arguments) {
  const auto path = find_config(arguments.text("--config"));
  auto config = path ? usable_config(*path) : Config{};
  if (const auto url = override_from(arguments, "--redis", "QUEUE_REDIS_URL")) {
    naming(url->source, [&] { check_redis_url(url->value); });
    config.redis.url = url->value;
  }
  if (const auto name = override_from(arguments, "--namespace", "QUEUE_NAMESPACE")) {
    naming(name->source, [&] { check_namespace(name->value); });
    config.redis.name_space = name->value;
  }
  return config;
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
