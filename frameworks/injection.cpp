#include "frameworks/injection.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <fmt/core.h>

#include "config/framework.hpp"
#include "core/json_writer.hpp"

namespace queue {
namespace {

constexpr std::string_view settings_variable = "QUEUE_SHIM";
constexpr std::string_view folder_variable = "QUEUE_SHIM_DIR";

/// Takes a variable out of an environment, and returns its value.
std::optional<std::string> extract_variable(std::vector<std::string>& environment, std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  const auto line = std::ranges::find_if(environment, [&](const std::string& each) { return each.starts_with(start); });
  if (line == environment.end()) return std::nullopt;
  std::string value = line->substr(start.size());
  environment.erase(line);
  return value;
}

std::string loading_value(Framework framework, const std::string& folder, const std::optional<std::string>& old) {
  const bool has_old = old && !old->empty();
  if (framework == Framework::sidekiq) return fmt::format("-r{}/shim.rb{}", folder, has_old ? ' ' + *old : "");
  // To Python, an empty entry would be the current folder.
  if (framework == Framework::celery) return has_old ? folder + ':' + *old : folder;
  // To PHP, an empty entry is its default folder, which an empty variable turns off.
  return old && !has_old ? folder : old.value_or("") + ':' + folder;
}

}  // namespace

std::string_view loading_variable(Framework framework) {
  if (framework == Framework::sidekiq) return "RUBYOPT";
  return framework == Framework::celery ? "PYTHONPATH" : "PHP_INI_SCAN_DIR";
}

ShimFolder inject_shim(const HandlerConfig& handler, Launch& launch) {
  const Framework framework = handler.framework.value();
  const std::string own_files = fmt::format("{}/", name_of(framework));
  std::vector<ShimFolder::File> files;
  for (const auto& [path, text] : shim_files()) {
    if (path.starts_with(own_files)) files.push_back({path.substr(own_files.size()), text});
  }
  ShimFolder folder(places_for_shims(std::getenv("TMPDIR")), files);

  const std::string_view variable = loading_variable(framework);
  const auto old = extract_variable(launch.environment, variable);
  JsonObject settings;
  settings.add("concurrency", handler.concurrency).add("from", JsonArray::of(handler.from));
  settings.add("prefix", handler.source.prefix).add("restore", JsonObject().add(variable, old));
  const auto set = [&](std::string_view name, const std::string& value) {
    extract_variable(launch.environment, name);
    launch.environment.push_back(fmt::format("{}={}", name, value));
  };
  set(variable, loading_value(framework, folder.path(), old));
  set(folder_variable, folder.path());
  set(settings_variable, settings.text());
  return folder;
}

std::string_view missing_injection(Framework framework, std::span<const std::string_view> environment) {
  const auto has = [&](std::string_view name, std::string_view part) {
    const std::string start = fmt::format("{}=", name);
    return std::ranges::any_of(environment, [&](std::string_view line) {
      return line.starts_with(start) && line.find(part) != std::string_view::npos;
    });
  };
  for (const std::string_view name : {loading_variable(framework), folder_variable}) {
    if (!has(name, shim_folder_prefix)) return name;
  }
  return has(settings_variable, "{") ? "" : settings_variable;
}

}  // namespace queue
