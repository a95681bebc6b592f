// Durations, sizes and rates.
#include "core/units.hpp"

#include "tests/fuzz/fuzz.hpp"

void queue::fuzz(std::string_view input) {
  if (const auto span = accepted(parse_duration, input)) {
    insist(*span >= 0s && std::chrono::abs(parse_duration(format_duration(*span)) - *span) <= *span / 20);
  }
  if (const auto size = accepted(parse_size, input)) {
    insist(size->count >= 0 && std::abs((parse_size(format_size(*size)) - *size).count) <= size->count / 100);
  }
  if (const auto rate = accepted(parse_rate, input)) {
    insist(rate->window > 0s && parse_rate(format_rate(*rate)) == *rate);
  }
}
