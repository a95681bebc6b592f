#include "worker/runners/boot_words.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t max_boot_words_bytes = 2048;

bool is_stack_frame(std::string_view line) {
  constexpr auto none = std::string_view::npos;
  // Ruby's first line starts like a frame, and goes on with the message.
  if (line.find(":in ") != none && line.ends_with('\'')) return line.find("': ") == none;
  const std::size_t after_number = line.find_first_not_of("0123456789", 1);
  if (line.starts_with('#')) return after_number > 1 && after_number != none && line[after_number] == ' ';
  return !line.starts_with("at ") && trimmed(line).starts_with("at ");
}

}  // namespace

void BootWords::add(std::string_view line) {
  const bool was_in_trace = is_in_trace_;
  is_in_trace_ = is_stack_frame(line);
  if (was_in_trace && is_in_trace_) {
    is_shortened_ = true;
    return;
  }
  text_.append(line).push_back('\n');
  text_.erase(0, text_.size() - std::min(text_.size(), max_boot_words_bytes));
}

std::optional<std::string> BootWords::shortened() const { return is_shortened_ ? std::optional(text_) : std::nullopt; }

}  // namespace queue
