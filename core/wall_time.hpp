// Moments of the wall clock, and their written forms.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace queue {

using WallTime = std::chrono::sys_time<std::chrono::milliseconds>;

/// The start of the year 2200. A later Unix time is far more likely one in milliseconds.
inline constexpr std::chrono::seconds end_of_wall_time{7'258'118'400};

/// RFC 3339, such as "2027-03-28T09:00:00+02:00", or Unix seconds. Throws InputError.
///
///   time    = space* (digits ("." digits)? | date [Tt ] clock offset) space*
///   date    = YYYY "-" MM "-" DD
///   clock   = hh ":" mm (":" ss ("." digits)?)?
///   offset  = [Zz] | [+-] hh (":"? mm)?                  as `date +%z` and PostgreSQL write it too
///
/// A fraction is rounded up to a millisecond. The time must lie in the years 1970 to 2199. store/lua/wall_time.lua has
/// the same grammar, and a test compares the two.
[[nodiscard]] WallTime parse_time(std::string_view text);

/// Whether a text that may be a time or a duration is meant as a time: it starts like a date, or is a bare number with
/// ten digits or more before its point.
[[nodiscard]] bool is_meant_as_time(std::string_view text);

/// RFC 3339 in UTC, such as "2027-03-28T01:00:00Z", with milliseconds only if it has any.
[[nodiscard]] std::string format_time(WallTime time);

[[nodiscard]] WallTime wall_now();

}  // namespace queue
