// A cron expression, and the minutes of the calendar that it matches.
#pragma once

#include <cctz/civil_time.h>

#include <bitset>
#include <optional>
#include <string_view>

namespace queue {

class Cron {
 public:
  /// Throws InputError, naming the field. schedules/lua/timing.lua has the same grammar, and a test compares the two.
  ///
  ///   cron    = minute hour day month weekday | @yearly | @annually | @monthly | @weekly | @daily | @midnight |
  ///   @hourly field   = item ("," item)* item    = ("*" | value | value "-" value) ("/" step)?       a lone value with
  ///   a step runs to the field's end value   = a number, or the name of a month or weekday: whole or its first three
  ///   letters, in any letter case
  explicit Cron(std::string_view text);

  /// The first matching minute from that one on, if there is one before the year 2201.
  [[nodiscard]] std::optional<cctz::civil_minute> first_from(cctz::civil_minute minute) const;

  /// Whether it goes by the hours as they pass, and not by times of day.
  [[nodiscard]] bool has_wildcard_hour() const { return has_wildcard_hour_; }

 private:
  [[nodiscard]] bool has_day(cctz::civil_day day) const;
  [[nodiscard]] bool has_any_date() const;

  std::bitset<60> minutes_, hours_, days_, months_, weekdays_;
  bool has_wildcard_hour_ = false;
  bool takes_either_day_ = false;  ///< as in a crontab: neither day field starts with *
};

}  // namespace queue
