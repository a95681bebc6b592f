// What surrounds the TOML parser: text that it must not be given, and its errors in plain words.
#pragma once

#include <string>
#include <string_view>

#include "config/diagnostics.hpp"

namespace queue {

/// Reports text that is not UTF-8, and nesting deep enough to overflow the parser's stack.
void screen_toml(std::string_view text, Diagnostics& diagnostics);

/// The parser's message with the likely remedy, and without any character of a line that may hold a password.
[[nodiscard]] std::string explain_syntax_error(std::string_view text, Position position, std::string_view description);

}  // namespace queue
