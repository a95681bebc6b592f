// What a config says of a handler that runs a framework's worker.
#pragma once

#include <string_view>

#include "config/config.hpp"

namespace queue {

/// As the config has it, such as "sidekiq".
[[nodiscard]] std::string_view name_of(Framework framework);

/// For a sentence, such as "Sidekiq".
[[nodiscard]] std::string title_of(Framework framework);

/// Throws InputError, which lists the frameworks.
[[nodiscard]] Framework parse_framework(std::string_view name);

/// A framework's handler is warm, and reads the framework's default queue unless `from` says otherwise.
void apply_framework_defaults(HandlerConfig& handler);

/// The entry of `jobs` for a class: its exact name, else the longest prefix, else one that sets nothing.
[[nodiscard]] const JobClassConfig& config_of_class(const HandlerConfig& handler, std::string_view job_class);

}  // namespace queue
