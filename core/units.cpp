#include "core/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/size_units.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

using std::chrono::days;
using std::chrono::weeks;

// clang-format off
constexpr auto time_units = std::to_array<DurationUnit>({
    {"w", weeks(1)}, {"week", weeks(1)}, {"weeks", weeks(1)},
    {"d", days(1)}, {"day", days(1)}, {"days", days(1)},
    {"h", 1h}, {"hr", 1h}, {"hrs", 1h}, {"hour", 1h}, {"hours", 1h},
    {"m", 1min}, {"min", 1min}, {"mins", 1min}, {"minute", 1min}, {"minutes", 1min},
    {"s", 1s}, {"sec", 1s}, {"secs", 1s}, {"second", 1s}, {"seconds", 1s},
    {"ms", 1ms}, {"msec", 1ms}, {"millisecond", 1ms}, {"milliseconds", 1ms},
    {"us", 1us}, {"usec", 1us}, {"µs", 1us}});
// clang-format on
constexpr std::int64_t max_size_tib = 1024;

template <class Unit, std::size_t count>
const Unit* find_unit(const std::array<Unit, count>& units, std::string_view name) {
  const auto found = std::ranges::find(units, lowercase(name), &Unit::name);
  return found == units.end() ? nullptr : &*found;
}

constexpr bool is_decimal_digit(char each) { return each >= '0' && each <= '9'; }

/// A number and the word after it. Integers keep "0.1s" and "1.1GB" exact.
struct Quantity {
  __int128 digits = 0;
  __int128 divisor = 1;
  std::string_view unit;

  [[nodiscard]] bool is_whole() const { return digits % divisor == 0; }
  [[nodiscard]] __int128 times_rounded_up(std::int64_t factor) const {
    return (digits * factor + divisor - 1) / divisor;
  }
};

/// Takes a quantity off the front of `text`. A huge number is capped at a figure past every limit, so nothing
/// overflows.
std::optional<Quantity> take_quantity(std::string_view& text) {
  constexpr __int128 finest = 1'000'000'000'000;
  constexpr __int128 huge = finest * finest;
  Quantity quantity;
  bool has_digit = false;
  bool in_fraction = false;
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    const char each = text[at];
    const bool digit_follows = at + 1 < text.size() && is_decimal_digit(text[at + 1]);
    if (is_decimal_digit(each)) {
      has_digit = true;
      if (quantity.digits >= huge / 10 || quantity.divisor == finest) continue;
      quantity.digits = quantity.digits * 10 + (each - '0');
      if (in_fraction) quantity.divisor *= 10;
    } else if (each == '.' && !in_fraction && digit_follows) {
      in_fraction = true;
    } else if (each != '_' || !has_digit || !digit_follows) {
      break;
    }
  }
  if (!has_digit) return std::nullopt;
  text.remove_prefix(at);
  // Text pasted from a web page often has a no-break space before the unit.
  if (text.starts_with("\u00a0")) text.remove_prefix(2);
  const std::size_t end = std::min(text.find_first_of("0123456789"), text.size());
  quantity.unit = trimmed(text.substr(0, end));
  text.remove_prefix(end);
  return quantity;
}

[[noreturn]] void refuse_quantity(std::string_view text, std::string_view kind, std::string_view forms) {
  const std::string_view cause = trimmed(text).starts_with('-') ? " (it must not be negative)" : "";
  throw InputError(fmt::format("{} is not a {}{}; write it like {}", excerpt(text), kind, cause, forms));
}

std::optional<__int128> microseconds_in(std::string_view text) {
  __int128 total = 0;
  const DurationUnit* previous = nullptr;
  do {
    const auto quantity = take_quantity(text);
    if (!quantity) return std::nullopt;
    if (quantity->unit.empty() && previous == nullptr && text.empty())
      return quantity->times_rounded_up(Duration(1s).count());
    const auto* unit = find_unit(time_units, quantity->unit);
    if (unit == nullptr || quantity->unit == "M") return std::nullopt;
    if (previous != nullptr && unit->length >= previous->length) return std::nullopt;
    total += quantity->times_rounded_up(unit->length.count());
    previous = unit;
  } while (!text.empty());
  return total;
}

Duration within_duration_limit(__int128 microseconds, std::string_view text) {
  if (microseconds > max_duration.count()) {
    throw InputError(fmt::format("{} is too long; the limit is {}d", excerpt(text), max_duration_days));
  }
  return Duration{static_cast<std::int64_t>(microseconds)};
}

/// Three significant digits, without zeros at the end of the fraction.
std::string short_number(double value) {
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

/// Whole days, hours, minutes and seconds, in at most `max_units` neighbouring units.
std::string in_clock_units(Duration span, std::size_t max_units = SIZE_MAX) {
  std::string text;
  for (const std::string_view name : {"d", "h", "m", "s", "ms", "us"}) {
    const Duration length = find_unit(time_units, name)->length;
    if (span >= length) text += fmt::format("{}{}", span / length, name);
    span %= length;
    if (!text.empty() && --max_units == 0) break;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace

std::span<const DurationUnit> duration_units() { return time_units; }

Duration parse_duration(std::string_view text) {
  const auto microseconds = microseconds_in(trimmed(text));
  if (!microseconds) refuse_quantity(text, "duration", R"("250ms", "30s", "5m", "1h30m" or "7d")");
  return within_duration_limit(*microseconds, text);
}

Bytes parse_size(std::string_view text) {
  std::string_view rest = trimmed(text);
  const auto quantity = take_quantity(rest);
  const auto* unit = quantity && rest.empty() ? find_unit(size_units, quantity->unit) : nullptr;
  if (!quantity || unit == nullptr || (unit->size.count == 1 && !quantity->is_whole())) {
    refuse_quantity(text, "size", R"("512MiB" or "1.5GB", or as a whole number of bytes)");
  }
  const __int128 bytes = quantity->times_rounded_up(unit->size.count);
  if (bytes > max_size_tib << 40) {
    throw InputError(fmt::format("{} is too large; the limit is {}TiB", excerpt(text), max_size_tib));
  }
  return {static_cast<std::int64_t>(bytes)};
}

Rate parse_rate(std::string_view text) {
  constexpr std::string_view forms = R"("500/1m": a whole number, a slash and a duration)";
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) refuse_quantity(text, "rate", forms);
  std::string_view before = trimmed(text.substr(0, slash));
  const auto count = take_quantity(before);
  const std::string_view after = trimmed(text.substr(slash + 1));
  auto window = microseconds_in(after);
  if (!window && !after.empty() && !is_decimal_digit(after[0])) window = microseconds_in(fmt::format("1 {}", after));
  if (!count || !before.empty() || !count->unit.empty() || count->divisor != 1 || !window) {
    refuse_quantity(text, "rate", forms);
  }
  if (count->digits > max_budget) {
    throw InputError(fmt::format("{} is too high; the limit is {} in a window", excerpt(text), max_budget));
  }
  if (*window < 1000) throw InputError(fmt::format("{} needs a window of at least 1ms", excerpt(text)));
  return {static_cast<std::int64_t>(count->digits), within_duration_limit(*window, text)};
}

std::string format_duration(Duration span) {
  if (span < 0s) return "-" + format_duration(-std::max(span, -Duration::max()));
  if (span == 0s) return "0s";
  if (span < 1ms) return fmt::format("{}us", span.count());
  if (span < 999'500us) return short_number(in_seconds(span) * 1000) + "ms";
  if (span < 59'950ms) return short_number(in_seconds(span)) + "s";
  return in_clock_units(std::max<Duration>(span, 1min), 2);
}

std::string format_size(Bytes size) {
  constexpr std::array<std::string_view, 5> names{"B", "KiB", "MiB", "GiB", "TiB"};
  double value = std::abs(static_cast<double>(size.count));
  std::size_t unit = 0;
  for (; value >= 1023.5 && unit + 1 < names.size(); ++unit) value /= 1024;
  return fmt::format("{}{}{}", size.count < 0 ? "-" : "", short_number(value), names.at(unit));
}

std::string format_rate(const Rate& rate) { return fmt::format("{}/{}", rate.count, in_clock_units(rate.window)); }

}  // namespace queue
