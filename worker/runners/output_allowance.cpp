#include "worker/runners/output_allowance.hpp"

#include <algorithm>
#include <utility>

namespace queue {
namespace {

// So 5,000 short lines or 2 MB a second, and ten seconds' worth at once.
constexpr Duration allowance_of_a_line = 200us;
constexpr std::size_t bytes_a_microsecond = 2;
constexpr Duration largest_burst = 10s;
/// A flood is logged in stretches, with one note after each, and not in scraps.
constexpr Duration smallest_stretch = 1s;

/// The log decodes, and often escapes, what is not printable ASCII, which takes many times as long.
std::size_t weight_of(std::string_view line) {
  constexpr std::size_t weight_of_other_byte = 8;
  const auto others = std::ranges::count_if(line, [](unsigned char byte) { return byte < ' ' || byte > '~'; });
  return line.size() + static_cast<std::size_t>(others) * (weight_of_other_byte - 1);
}

}  // namespace

void OutputAllowance::add_for_a_job() { spent_ -= std::min(spent_, 20 * allowance_of_a_line); }

std::string_view OutputAllowance::take(std::string_view bytes, Instant now) {
  spent_ -= std::min(spent_, elapsed(std::exchange(taken_at_, now), now));
  is_spent_ = is_spent_ && spent_ > largest_burst - smallest_stretch;
  std::size_t taken = 0;
  while (!is_spent_ && taken < bytes.size()) {
    const std::size_t end = std::min(bytes.find('\n', taken), bytes.size() - 1) + 1;
    spent_ +=
        std::max(allowance_of_a_line, Duration(weight_of(bytes.substr(taken, end - taken)) / bytes_a_microsecond));
    is_spent_ = spent_ >= largest_burst;
    taken = end;
  }
  return bytes.substr(0, taken);
}

}  // namespace queue
