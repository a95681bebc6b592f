#include "core/wall_time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace queue {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t unix_time_digits = 10;

/// Takes the parts of a time off the front of a text. Once a part is not there, the text is never `is_done`.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool is_done() const { return fits_ && rest_.empty(); }

  bool take_any(std::string_view marks) {
    const bool found = !rest_.empty() && marks.find(rest_.front()) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }

  void need_any(std::string_view marks) { fits_ = take_any(marks) && fits_; }

  std::string_view digits(std::size_t max_count = std::string_view::npos) {
    const auto taken = rest_.substr(0, std::min(max_count, rest_.find_first_not_of(decimal_digits)));
    rest_.remove_prefix(taken.size());
    fits_ = fits_ && !taken.empty();
    return taken;
  }

  int number(std::size_t count, int max) {
    const auto taken = digits(count);
    const int value = taken.size() == count ? std::stoi(std::string(taken)) : max + 1;
    fits_ = fits_ && value <= max;
    return value;
  }

  std::chrono::milliseconds fraction() {
    if (!take_any(".")) return {};
    const std::string padded = std::string(digits()) + "000";
    return (std::stoi(padded.substr(0, 3)) + (padded.find_first_not_of('0', 3) == std::string::npos ? 0 : 1)) * 1ms;
  }

 private:
  std::string_view rest_;
  bool fits_ = true;
};

std::optional<WallTime> from_unix_seconds(std::string_view text) {
  TimeText parts(text);
  std::chrono::seconds whole{};
  for (const char digit : parts.digits()) whole = std::min(whole * 10 + (digit - '0') * 1s, end_of_wall_time);
  const auto fraction = parts.fraction();
  return parts.is_done() ? std::optional(WallTime(whole + fraction)) : std::nullopt;
}

std::optional<WallTime> from_date(std::string_view text) {
  TimeText parts(text);
  const std::chrono::year year(parts.number(4, 9999));
  parts.need_any("-");
  const int month = parts.number(2, 12);
  parts.need_any("-");
  const auto date = year / month / parts.number(2, 31);
  if (!date.ok()) return std::nullopt;
  WallTime time = std::chrono::sys_days(date);
  if (!parts.is_done()) {
    parts.need_any("Tt ");
    time += parts.number(2, 23) * 1h;
    parts.need_any(":");
    time += parts.number(2, 59) * 1min;
    if (parts.take_any(":")) {
      time += parts.number(2, 60) * 1s;
      time += parts.fraction();
    }
  }
  if (parts.is_done()) {
    throw InputError(
        fmt::format("{} lacks an offset from UTC; end its time of day with Z, or with one like +02:00", excerpt(text)));
  }
  if (!parts.take_any("Zz")) {
    const int sign = parts.take_any("-") ? -1 : 1;
    if (sign > 0) parts.need_any("+");
    time -= sign * parts.number(2, 23) * 1h;
    if (parts.take_any(":") || !parts.is_done()) time -= sign * parts.number(2, 59) * 1min;
  }
  return parts.is_done() ? std::optional(time) : std::nullopt;
}

}  // namespace

WallTime parse_time(std::string_view text) {
  auto time = from_unix_seconds(trimmed(text));
  if (!time) time = from_date(trimmed(text));
  if (!time) {
    throw InputError(
        fmt::format("{} is not a time; write it like 2027-03-28T09:00:00+02:00, or in Unix seconds", excerpt(text)));
  }
  if (*time < WallTime() || *time >= WallTime(end_of_wall_time)) {
    throw InputError(fmt::format("{} is not in the years 1970 to 2199; a Unix time must be in seconds", excerpt(text)));
  }
  return *time;
}

bool is_meant_as_time(std::string_view text) {
  text = trimmed(text);
  const std::size_t digits = std::min(text.find_first_not_of(decimal_digits), text.size());
  if (digits == 4) return text.substr(digits).starts_with('-');
  return digits >= unix_time_digits && from_unix_seconds(text).has_value();
}

std::string format_time(WallTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  const auto ms = clock.subseconds().count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     ms == 0 ? "" : fmt::format(".{:03}", ms));
}

WallTime wall_now() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

}  // namespace queue
