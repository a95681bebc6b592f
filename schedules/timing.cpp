#include "schedules/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

using Second = cctz::time_point<cctz::seconds>;
using Lookup = cctz::time_zone::civil_lookup;

/// cctz would also open any path, and the host's own "localtime".
bool is_like_zone_name(std::string_view name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '/' || each == '_' || each == '+' || each == '-';
  };
  return !name.empty() && name.front() >= 'A' && name.front() <= 'Z' && std::ranges::all_of(name, is_plain);
}

/// The first firing later than `after`, among the minutes of the calendar from `from` on.
std::optional<Second> first_firing(const Cron& cron, const cctz::time_zone& zone, Second from, Second after) {
  auto minute = cron.first_from(cctz::civil_minute(cctz::convert(from, zone)));
  for (; minute; minute = cron.first_from(*minute + 1)) {
    const Lookup found = zone.lookup(cctz::civil_second(*minute));
    if (found.kind == Lookup::SKIPPED) {
      if (!cron.has_wildcard_hour() && found.trans > after) return found.trans;
    } else if (found.pre > after) {
      return found.pre;
    } else if (cron.has_wildcard_hour() && found.post > after && found.trans <= from) {
      return found.post;
    }
  }
  return std::nullopt;
}

std::optional<Second> next_firing(const Cron& cron, const cctz::time_zone& zone, Second after) {
  const auto next = first_firing(cron, zone, after, after);
  const Lookup now = zone.lookup(cctz::convert(after, zone));
  // The clock is about to go back, to minutes that the search has left behind it.
  const bool passes_repeat = now.kind == Lookup::REPEATED && after < now.trans && (!next || *next >= now.trans);
  return passes_repeat ? first_firing(cron, zone, now.trans, now.trans - cctz::seconds(1)) : next;
}

}  // namespace

cctz::time_zone zone_named(const std::string& name) {
  cctz::time_zone zone;
  if (is_like_zone_name(name) && cctz::load_time_zone(name, &zone)) return zone;
  throw InputError(fmt::format(
      "unknown time zone {}; {}", excerpt(name),
      cctz::load_time_zone("Etc/UTC", &zone) ? "write it like Europe/Berlin" : "this host lacks the package tzdata"));
}

Timing::Timing(const WrittenTiming& written)
    : zone_(written.cron && written.timezone ? zone_named(*written.timezone) : cctz::utc_time_zone()),
      every_(written.every_ms.value_or(0ms)) {
  if (written.cron) {
    cron_.emplace(*written.cron);
  } else if (every_ < shortest_interval) {
    throw InputError(fmt::format("it must be at least {}ms", shortest_interval.count()));
  }
}

std::optional<WallTime> Timing::next_after(WallTime time) const {
  std::optional<WallTime> next;
  if (!cron_) {
    next = WallTime((time.time_since_epoch() / every_ + 1) * every_);
  } else if (const auto second = next_firing(*cron_, zone_, std::chrono::floor<cctz::seconds>(time))) {
    next = *second;
  }
  return next && *next < WallTime(end_of_wall_time) ? next : std::nullopt;
}

std::optional<WallTime> Timing::last_between(WallTime after, WallTime until) const {
  const auto next_by_then = [&](WallTime time) {
    const auto next = next_after(time);
    return next && *next <= until ? next : std::nullopt;
  };
  auto last = next_by_then(after);
  // Halving, as a long downtime may have missed millions. No firing by `until` is later than `bound`.
  for (WallTime bound = until; last && next_by_then(*last);) {
    const WallTime middle = *last + (bound - *last) / 2;
    if (const auto later = next_by_then(middle)) {
      last = later;
    } else {
      bound = middle;
    }
  }
  return last;
}

}  // namespace queue
