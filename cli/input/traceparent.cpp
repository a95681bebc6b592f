#include "cli/input/traceparent.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// store/lua/input.lua has the same grammar, and a test compares the two.
bool is_traceparent(std::string_view text) {
  const auto is_hex = [](std::string_view field, std::size_t digits) {
    return field.size() == digits && field.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const auto is_id = [&](std::string_view field, std::size_t digits) {
    return is_hex(field, digits) && field.find_first_not_of('0') != std::string_view::npos;
  };
  if (text.size() > max_name_bytes || !std::ranges::all_of(text, [](char each) { return each >= '!' && each <= '~'; }))
    return false;
  const auto fields = split(text, '-');
  // A later version may add fields.
  return (fields[0] == "00" ? fields.size() == 4 : fields.size() >= 4) && is_hex(fields[0], 2) && fields[0] != "ff" &&
         is_id(fields[1], 32) && is_id(fields[2], 16) && is_hex(fields[3], 2);
}

}  // namespace

std::optional<std::string> parse_traceparent(std::string_view what, std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (is_traceparent(text)) return std::string(text);
  throw InputError(
      fmt::format("{} must be a W3C trace context, as 00-TRACE-SPAN-01 with ids of 32 and 16 hex digits, not {}", what,
                  excerpt(text)));
}

std::optional<std::string> selected_traceparent(const Arguments& arguments) {
  if (const auto given = arguments.text(traceparent_flag.name)) return parse_traceparent(traceparent_flag.name, *given);
  const char* inherited = std::getenv("TRACEPARENT");
  return inherited != nullptr && is_traceparent(inherited) ? std::optional<std::string>(inherited) : std::nullopt;
}

}  // namespace queue
