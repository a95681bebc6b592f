#include "core/input_limits.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

bool has_control_character(std::string_view utf8) {
  unsigned char previous = 0;
  for (const char each : utf8) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < 0x20 || byte == 0x7f || (previous == 0xc2 && byte < 0xa0)) return true;
    previous = byte;
  }
  return false;
}

}  // namespace

void check_name(std::string_view what, std::string_view name) {
  if (name.empty()) throw InputError(fmt::format("{} must not be empty", what));
  if (name.size() > max_name_bytes) {
    throw InputError(fmt::format("{} is {} bytes long; the limit is {}", what, name.size(), max_name_bytes));
  }
  if (!is_utf8(name)) throw InputError(fmt::format("{} {} is not UTF-8", what, excerpt(name)));
  if (has_control_character(name)) throw InputError(fmt::format("{} {} has a control character", what, excerpt(name)));
}

}  // namespace queue
