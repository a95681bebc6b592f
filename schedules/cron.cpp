#include "schedules/cron.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::size_t max_cron_bytes = 1024;
constexpr int last_cron_year = 2200;
constexpr int leap_year = 2000;
constexpr int sunday_again = 7;

constexpr std::array<std::string_view, 12> month_names{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{"sunday",   "monday", "tuesday", "wednesday",
                                                        "thursday", "friday", "saturday"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> shorthands{{{"@yearly", "0 0 1 1 *"},
                                                                                   {"@annually", "0 0 1 1 *"},
                                                                                   {"@monthly", "0 0 1 * *"},
                                                                                   {"@weekly", "0 0 * * 0"},
                                                                                   {"@daily", "0 0 * * *"},
                                                                                   {"@midnight", "0 0 * * *"},
                                                                                   {"@hourly", "0 * * * *"}}};

std::optional<int> small_number(std::string_view text) {
  if (text.empty() || text.size() > 2 || text.find_first_not_of("0123456789") != std::string_view::npos) return {};
  return std::stoi(std::string(text));
}

struct CronField {
  std::string_view name;
  int min;
  int max;
  std::span<const std::string_view> names = {};

  [[nodiscard]] std::bitset<60> values(std::string_view text) const {
    std::bitset<60> all;
    for (const std::string_view item : split(text, ',')) {
      const std::size_t slash = item.find('/');
      const bool has_step = slash != std::string_view::npos;
      const auto [from, to] = range(item.substr(0, slash), has_step);
      const int stride = has_step ? step(item.substr(slash + 1)) : 1;
      for (int each = from; each <= to; each += stride) all.set(static_cast<std::size_t>(each));
    }
    return all;
  }

  [[noreturn]] void refuse(std::string_view text, std::string_view fault) const {
    throw InputError(fmt::format("the {} field has {}, which {}", name, excerpt(text), fault));
  }

  [[nodiscard]] int value(std::string_view text) const {
    const auto named =
        std::ranges::find_if(names, [&](auto each) { return text == each || text == each.substr(0, 3); });
    if (named != names.end()) return min + static_cast<int>(named - names.begin());
    if (const auto number = small_number(text); number && *number >= min && *number <= max) return *number;
    refuse(text, fmt::format("is not a number from {} to {}{}", min, max,
                             names.empty() ? "" : fmt::format(" or a name such as {:.3}", names[1])));
  }

  [[nodiscard]] int step(std::string_view text) const {
    const int size = max - min + 1;
    if (const auto number = small_number(text); number && *number >= 1 && *number <= size) return *number;
    refuse(text, fmt::format("is not a step from 1 to {}; `every` takes any interval", size));
  }

  [[nodiscard]] std::pair<int, int> range(std::string_view text, bool has_step) const {
    if (text == "*") return {min, max};
    const std::size_t dash = text.find('-');
    const int from = value(text.substr(0, dash));
    if (dash == std::string_view::npos) return {from, has_step ? max : from};
    int to = value(text.substr(dash + 1));
    if (max == sunday_again && to == 0 && from != 0) to = sunday_again;
    if (from > to) refuse(text, "runs backwards; write it as two ranges with a comma between");
    return {from, to};
  }
};

std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  constexpr std::string_view spaces = " \t\r\n";
  for (std::size_t at = text.find_first_not_of(spaces); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(spaces, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(spaces, end);
  }
  return words;
}

std::vector<std::string_view> five_fields(std::string_view text) {
  auto words = words_in(text);
  if (!words.empty() && words.front().starts_with('@')) {
    for (const auto& [word, meaning] : shorthands) {
      if (words.size() == 1 && word == words.front()) return words_in(meaning);
    }
    throw InputError(fmt::format("{} is none of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually",
                                 excerpt(text)));
  }
  if (words.size() == 5) return words;
  throw InputError(fmt::format("{} has {}, and needs five: minute, hour, day of the month, month and day of the week",
                               excerpt(text), counted(std::ssize(words), "field")));
}

bool has_value(const std::bitset<60>& values, int value) { return values.test(static_cast<std::size_t>(value)); }

}  // namespace

Cron::Cron(std::string_view text) {
  if (text.size() > max_cron_bytes) {
    throw InputError(fmt::format("it is {} bytes long; the limit is {}", text.size(), max_cron_bytes));
  }
  const std::string lower = lowercase(text);
  const auto fields = five_fields(lower);
  minutes_ = CronField{"minute", 0, 59}.values(fields[0]);
  hours_ = CronField{"hour", 0, 23}.values(fields[1]);
  days_ = CronField{"day of the month", 1, 31}.values(fields[2]);
  months_ = CronField{"month", 1, 12, month_names}.values(fields[3]);
  weekdays_ = CronField{"day of the week", 0, sunday_again, weekday_names}.values(fields[4]);
  if (has_value(weekdays_, sunday_again)) weekdays_.set(0);
  has_wildcard_hour_ = fields[1].starts_with('*') || hours_.count() == 24;
  takes_either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  if (!takes_either_day_ && !has_any_date()) {
    throw InputError(fmt::format("{} never fires, as none of its months has such a day", excerpt(text)));
  }
}

bool Cron::has_any_date() const {
  for (cctz::civil_day day(leap_year); day.year() == leap_year; ++day) {
    if (has_value(months_, day.month()) && has_value(days_, day.day())) return true;
  }
  return false;
}

bool Cron::has_day(cctz::civil_day day) const {
  const bool by_date = has_value(days_, day.day());
  // cctz counts from Monday.
  const bool by_weekday = has_value(weekdays_, (static_cast<int>(cctz::get_weekday(day)) + 1) % 7);
  return takes_either_day_ ? by_date || by_weekday : by_date && by_weekday;
}

std::optional<cctz::civil_minute> Cron::first_from(cctz::civil_minute minute) const {
  while (minute.year() <= last_cron_year) {
    if (!has_value(months_, minute.month())) {
      minute = cctz::civil_month(minute) + 1;
    } else if (!has_day(cctz::civil_day(minute))) {
      minute = cctz::civil_day(minute) + 1;
    } else if (!has_value(hours_, minute.hour())) {
      minute = cctz::civil_hour(minute) + 1;
    } else if (!has_value(minutes_, minute.minute())) {
      ++minute;
    } else {
      return minute;
    }
  }
  return std::nullopt;
}

}  // namespace queue
