// From a TOML file to a Config.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

namespace queue {

class Setting;

/// Reports at their settings the faults that only a folder above this one can see, such as a bad cron expression.
using ConfigCheck = void (*)(const Config& config, const Setting& top);

/// Throws InputError with every error on a line of its own, as `file:line:column: message`.
/// Relative paths in the text start at the folder of `path`.
[[nodiscard]] Config parse_config(std::string text, const std::string& path, ConfigCheck check = nullptr);

/// Reads the file and parses it.
[[nodiscard]] Config load_config(const std::string& path, ConfigCheck check = nullptr);

/// The flag, else $QUEUE_CONFIG, else ./queue.toml or /etc/queue/queue.toml if it exists.
[[nodiscard]] std::optional<std::string> find_config(const std::optional<std::string>& flag);

/// Throws InputError unless it is a name without braces.
void check_namespace(std::string_view name);

/// What a reload changes, a line a setting: `groups.openai.cost_budget: 12 -> 20`. Never shows a URL or `env` value.
[[nodiscard]] std::vector<std::string> config_changes(const Config& before, const Config& after);

}  // namespace queue
