#include "schedules/timing.hpp"

#include <random>

#include "core/error.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using Times = std::vector<std::string>;

Times firings(const std::string& cron, const std::string& zone, std::string_view from, std::size_t count) {
  const Timing timing({.cron = cron, .timezone = zone});
  Times times;
  for (WallTime time = parse_time(from); times.size() < count;) {
    time = timing.next_after(time).value();
    times.push_back(format_time(time).substr(0, 16));
  }
  return times;
}

Times in_utc(const std::string& cron, std::size_t count) { return firings(cron, "UTC", "2027-01-01T00:00Z", count); }

TEST_CASE("Cron fields have lists, ranges, steps and names", "[cron]") {
  CHECK(in_utc("5,10-20/5 3 * * *", 5) ==
        Times{"2027-01-01T03:05", "2027-01-01T03:10", "2027-01-01T03:15", "2027-01-01T03:20", "2027-01-02T03:05"});
  CHECK(in_utc("50/5 0 * * *", 3) == Times{"2027-01-01T00:50", "2027-01-01T00:55", "2027-01-02T00:50"});
  CHECK(in_utc(" 0\t0 1 Feb,NOVEMBER * ", 2) == Times{"2027-02-01T00:00", "2027-11-01T00:00"});
  CHECK(in_utc("0 0 * * sat-sun", 3) == Times{"2027-01-02T00:00", "2027-01-03T00:00", "2027-01-09T00:00"});
  CHECK(in_utc("0 0 29 2 *", 2) == Times{"2028-02-29T00:00", "2032-02-29T00:00"});
  for (const char* sundays : {"0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "@Weekly"}) {
    CHECK(in_utc(sundays, 2) == Times{"2027-01-03T00:00", "2027-01-10T00:00"});
  }
  CHECK(in_utc("@yearly", 1) == Times{"2028-01-01T00:00"});
  CHECK(in_utc("@hourly", 1) == Times{"2027-01-01T01:00"});
}

TEST_CASE("Either day field matches, unless one starts with a star", "[cron]") {
  CHECK(in_utc("0 9 13 * fri", 3) == Times{"2027-01-01T09:00", "2027-01-08T09:00", "2027-01-13T09:00"});
  CHECK(in_utc("0 9 */2 * fri", 2) == Times{"2027-01-01T09:00", "2027-01-15T09:00"});
  CHECK(in_utc("0 0 30 2 mon", 1) == Times{"2027-02-01T00:00"});
}

TEST_CASE("A fixed time fires once through a change of the clock", "[cron]") {
  CHECK(firings("*/20 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", 2) ==
        Times{"2027-03-28T01:00", "2027-03-29T00:00"});
  CHECK(firings("0,30 2 * * *", "Europe/Berlin", "2027-10-30T12:00Z", 3) ==
        Times{"2027-10-31T00:00", "2027-10-31T00:30", "2027-11-01T01:00"});
  CHECK(firings("30 2 * * *", "Europe/Berlin", "2027-10-31T01:10Z", 1) == Times{"2027-11-01T01:30"});
  CHECK(firings("@daily", "America/Havana", "2027-03-13T12:00Z", 2) == Times{"2027-03-14T05:00", "2027-03-15T04:00"});
  CHECK(firings("30 2 * * *", "Europe/Berlin", "2150-03-28T12:00Z", 1) == Times{"2150-03-29T01:00"});
}

/// Goes through the minutes as they pass, as cron itself does.
std::vector<WallTime> by_walking(const Cron& cron, const cctz::time_zone& zone, WallTime from, WallTime to) {
  const auto matches = [&](cctz::civil_minute minute) { return cron.first_from(minute) == minute; };
  std::vector<WallTime> times;
  cctz::civil_minute latest(cctz::convert(from, zone));
  for (WallTime time = from + 1min; time <= to; time += 1min) {
    const cctz::civil_minute shown(cctz::convert(time, zone));
    bool fires = cron.has_wildcard_hour() && matches(shown);
    while (!cron.has_wildcard_hour() && latest < shown) fires = matches(++latest) || fires;
    if (fires) times.push_back(time);
  }
  return times;
}

TEST_CASE("Firings agree with a walk through each minute around changes of the clock", "[cron]") {
  const std::vector<std::pair<std::string, std::string>> changes{
      {"Europe/Berlin", "2027-03-28T01:00Z"},       {"Europe/Berlin", "2027-10-31T01:00Z"},
      {"America/Havana", "2027-11-07T05:00Z"},      {"America/Santiago", "2027-04-04T03:00Z"},
      {"Australia/Lord_Howe", "2027-04-03T15:00Z"}, {"Australia/Lord_Howe", "2027-10-02T15:30Z"},
      {"Antarctica/Troll", "2027-10-31T01:00Z"},    {"Pacific/Apia", "2011-12-30T10:00Z"}};
  std::mt19937 dice(1);
  for (const auto& [zone, change] : changes) {
    const WallTime from = parse_time(change) - 5h;
    const WallTime to = from + 10h;
    REQUIRE(zone_named(zone).lookup(from).offset != zone_named(zone).lookup(to).offset);
    for (const std::string minute : {"0", "*/20", "45", "10-12"}) {
      for (const std::string hour : {"*", "*/2", "0-23", "2", "0-3", "23,0,1"}) {
        const std::string cron = minute + ' ' + hour + " * * *";
        CAPTURE(zone, change, cron);
        const Timing timing({.cron = cron, .timezone = zone});
        const auto walked = by_walking(Cron(cron), zone_named(zone), from, to);
        for (int i = 0; i < 40; ++i) {
          const WallTime at = from + static_cast<int>(dice() % 1200) * 30s;
          const auto later = std::ranges::upper_bound(walked, at);
          const WallTime next = timing.next_after(at).value();
          CAPTURE(format_time(at), format_time(next));
          REQUIRE((later == walked.end() ? next > to : next == *later));
          REQUIRE(
              (timing.last_between(from, at) == (later == walked.begin() ? std::nullopt : std::optional(later[-1]))));
        }
      }
    }
  }
}

TEST_CASE("An interval counts from 1970, and the last of many misses is found", "[cron]") {
  const Timing timing({.every_ms = 15min});
  CHECK(format_time(timing.next_after(parse_time("2027-01-01T00:15Z")).value()) == "2027-01-01T00:30:00Z");
  const auto last = Timing({.every_ms = 250ms}).last_between({}, parse_time("2027-01-01T00:00:00.9Z"));
  CHECK(format_time(last.value()) == "2027-01-01T00:00:00.750Z");
  CHECK_FALSE(timing.next_after(parse_time("2199-12-31T23:50Z")).has_value());
}

TEST_CASE("A zone is a name in tzdata, and never a path", "[cron]") {
  for (const char* name : {"", "Europe", "Europe/Berln", "localtime", "/usr/share/zoneinfo/UTC", "Etc/../UTC"}) {
    CHECK_THROWS_AS(zone_named(name), InputError);
  }
}

}  // namespace
}  // namespace queue
