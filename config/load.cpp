#include "config/load.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "config/read.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// As the shell names it, so that `cd current` keeps the link in the path.
std::string current_folder() {
  std::error_code error;
  const char* named = std::getenv("PWD");
  if (named != nullptr && *named == '/' && std::filesystem::equivalent(named, ".", error)) return named;
  std::string folder = std::filesystem::current_path(error);
  if (error) throw InputError("cannot find the current folder: " + error.message());
  return folder;
}

/// Keeps symbolic links, and so also "..": only the kernel knows where that leads after a link.
std::string absolute_from(const std::string& folder, const std::string& path) {
  const std::string whole = path.starts_with('/') ? path : folder + '/' + path;
  std::string tidy;
  for (const std::string_view part : split(whole, '/')) {
    if (!part.empty() && part != ".") tidy.append("/").append(part);
  }
  return tidy.empty() ? "/" : tidy;
}

void place_tls_files(TlsConfig& tls, const std::string& folder) {
  for (std::string* each : {&tls.ca, &tls.cert, &tls.key}) {
    if (!each->empty()) *each = absolute_from(folder, *each);
  }
}

void place_config(Config& config, const std::string& path) {
  if (path.empty()) {
    config.folder = current_folder();
  } else {
    config.path = absolute_from(path.starts_with('/') ? "" : current_folder(), path);
    config.folder = absolute_from("", config.path.substr(0, config.path.rfind('/')));
  }
  RedisConfig& redis = config.redis;
  config.has_default_state_dir = redis.state_dir.empty();
  if (config.has_default_state_dir) redis.state_dir = ".queue";
  redis.state_dir = absolute_from(config.folder, redis.state_dir);
  place_tls_files(redis.tls, config.folder);
  for (auto& entry : config.handlers) place_tls_files(entry.second.source.tls, config.folder);
}

}  // namespace

Config parse_config(std::string text, const std::string& path, ConfigCheck check) {
  Diagnostics diagnostics(path);
  const Setting top = Setting::parse(without_bom(text), diagnostics);
  Config config = read_keys(top);
  check_consistency(config, top);
  if (check != nullptr) check(config, top);
  diagnostics.throw_errors();
  warn_of_dead_ends(config, top);
  config.warnings = diagnostics.warnings();
  config.text = std::move(text);
  place_config(config, path);
  return config;
}

Config load_config(const std::string& path, ConfigCheck check) {
  if (path.empty()) throw InputError("the config's path is empty");
  return parse_config(read_file(path, max_config_bytes), path, check);
}

std::optional<std::string> find_config(const std::optional<std::string>& flag) {
  if (flag) return flag;
  if (const char* variable = std::getenv("QUEUE_CONFIG"); variable != nullptr && *variable != '\0') return variable;
  for (const char* path : {"queue.toml", "/etc/queue/queue.toml"}) {
    // A dangling symlink counts, so that it is reported rather than passed over.
    struct stat status {};
    if (::lstat(path, &status) == 0) return path;
  }
  return std::nullopt;
}

void check_namespace(std::string_view name) {
  check_name("the namespace", name);
  if (name.find_first_of("{}") != std::string_view::npos) {
    throw InputError(fmt::format("the namespace {} must not contain braces; they are put around it", excerpt(name)));
  }
}

}  // namespace queue
