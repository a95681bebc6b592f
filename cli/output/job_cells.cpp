#include "cli/output/job_cells.hpp"

#include <array>
#include <ctime>

namespace queue {

Tone tone_of_state(std::string_view state) {
  if (state == "succeeded") return Tone::good;
  if (state == "failed") return Tone::warning;
  if (state == "dead") return Tone::bad;
  return state == "cancelled" ? Tone::faint : Tone::plain;
}

std::string class_text(const std::string& job_class, bool is_discard) {
  return is_discard ? "discard of " + job_class : job_class;
}

TableCell time_cell(std::int64_t unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm local{};
  std::array<char, 32> text{};
  return std::string_view(text.data(),
                          std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&seconds, &local)));
}

}  // namespace queue
