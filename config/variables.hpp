// `${NAME}` in `env` values and in `redis.url` and `source.url`. A Config holds these as written until a command needs
// their values. `$${` is a literal `${`, and any other `$` stays.
#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"

namespace queue {

[[nodiscard]] bool uses_variables(std::string_view text);

/// Whether a `${` opens no name, as in `${PORT:-80}`, and so stays as it is.
[[nodiscard]] bool has_stray_reference(std::string_view text);

/// Percent-encodes a value that stands for a user or password. Throws InputError, which names the unset variables.
[[nodiscard]] std::string expand_url(std::string_view url, const ByName<std::string>& variables);

/// The handler's `env`. Throws InputError with a line for each entry that lacks a variable.
[[nodiscard]] ByName<std::string> expand_env(const HandlerConfig& handler, const ByName<std::string>& variables);

}  // namespace queue
