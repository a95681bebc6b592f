// Users' bytes as text.
#pragma once

#include <string>
#include <string_view>

namespace queue {

[[nodiscard]] bool is_utf8(std::string_view bytes);

/// Replaces what is not UTF-8 with U+FFFD.
[[nodiscard]] std::string to_utf8(std::string_view bytes);

/// One harmless line for a terminal or a log: control characters and bytes that are not UTF-8 are escaped.
[[nodiscard]] std::string printable(std::string_view bytes);

/// The printable start of `bytes` in double quotes, for an error message.
[[nodiscard]] std::string excerpt(std::string_view bytes, std::size_t most = 80);

}  // namespace queue
