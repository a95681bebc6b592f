#include <fmt/core.h>

#include <random>

#include "core/error.hpp"
#include "schedules/timing.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/schedules/firing_rig.hpp"

namespace queue::rig {
namespace {

constexpr Ms an_hour = 3'600'000;
constexpr const char* hourly = "[handlers.a]\n[schedules.h]\nhandler = 'a'\ncron = '@hourly'\noverlap = true\n";

bool is_cron(const std::string& text) {
  try {
    static_cast<void>(Cron(text));
    return true;
  } catch (const InputError&) {
    return false;
  }
}

TEST_CASE("FCALL takes the same cron expressions as the command line", "[store]") {
  const Strings items{"*",   "*",   "1",    "2",   "30", "31",  "0",   "7",    "60",    "007",
                      "*/2", "*/0", "*/60", "2/3", "/2", "1-5", "5-1", "5-0",  "1-2-3", "fri-sun",
                      "FEB", "Mon", "june", "mo",  "",   "-",   "*-2", "1/2/3"};
  std::mt19937 dice(1);
  Rig rig;
  Strings texts{"@daily", " @HOURLY ", "@reboot", "@daily 1", "", "0 0 30 2 *", "0 0 31 4,6 */2", "0 0 30 2 1"};
  while (texts.size() < 1500) {
    Strings fields(dice() % 30 == 0 ? 6 : 5, "*");
    for (int i = 0; i < 2; ++i) {
      std::string& field = fields[dice() % 5] = items[dice() % items.size()];
      if (dice() % 4 == 0) field += ',' + items[dice() % items.size()];
    }
    std::string& text = texts.emplace_back();
    for (const std::string& field : fields) text += field + ' ';
  }
  for (const std::string& text : texts) {
    CAPTURE(text);
    const auto error = rig.try_call("schedule_set", {"s", "a", "", "cron", text}).error;
    REQUIRE(error.value_or("QUEUE_INPUT").starts_with("QUEUE_INPUT"));
    REQUIRE(error.has_value() != is_cron(text));
  }
  CHECK(std::ranges::count_if(texts, is_cron) > 100);
}

TEST_CASE("A flood of firings holds up neither a config's schedule nor a frequent or a later one", "[store]") {
  Rig rig;
  rig.join("s", hourly);
  for (int i = 0; i < 300; ++i) rig.call("schedule_set", {fmt::format("a{}", i), "a", "", "cron", "@hourly"});
  for (int i = 0; i < 300; ++i) rig.call("schedule_set", {fmt::format("z{}", i), "a", "", "cron", "@hourly"});
  rig.call("schedule_set", {"m", "a", "", "every", "1s"});
  rig.tick(an_hour - 1 - rig.now() % an_hour);
  fire_all_due(rig);
  const auto names_in_a_call = [&] {
    std::set<std::string> names;
    for (const Firing& firing : fire_planned(rig, plan_firings(take_due(rig)))) names.insert(firing.name);
    return names;
  };
  rig.tick(1);
  const auto first = names_in_a_call();
  CHECK((first.contains("h") && first.contains("m") && first.size() < 50));
  rig.tick(1000);
  CHECK(names_in_a_call().contains("m"));
  CHECK(fire_all_due(rig).size() > 500);
}

TEST_CASE("Another supervisor takes over from one that dies with the due schedules in hand", "[store]") {
  Rig rig;
  rig.join("s", hourly);
  rig.tick(an_hour);
  CHECK(take_due(rig, "s").due.size() == 1);
  const DueSchedules held = take_due(rig, "t");
  REQUIRE((held.due.empty() && held.wait_ms < 500ms));
  rig.tick(held.wait_ms.value().count());
  CHECK(fire_all_due(rig, "t").size() == 1);
}

TEST_CASE("A small step back of the clock repeats no firing, and a large one stalls none", "[store]") {
  Rig rig;
  rig.join("s", hourly);
  const auto firings_after = [&](Ms step, Ms span) {
    rig.step_clock(step);
    rig.beat("s");
    fire_all_due(rig);
    rig.tick(span);
    return fire_all_due(rig).size();
  };
  CHECK(firings_after(0, an_hour) == 1);
  CHECK(firings_after(-an_hour, an_hour) == 0);
  CHECK(firings_after(0, an_hour) == 1);
  CHECK(firings_after(-1000 * an_hour, an_hour) == 1);
}

TEST_CASE("A pool that is shutting down keeps no schedule going beside a newer one", "[store]") {
  Rig rig;
  rig.join("old", hourly);
  rig.join("s", "[handlers.a]\n");
  CHECK(listed_schedules(rig).size() == 1);
  rig.join("old", hourly, {}, true);
  rig.tick(an_hour);
  CHECK(fire_all_due(rig).empty());
  rig.tick(8 * 24 * an_hour);
  rig.call("maintain");
  CHECK(rig.redis({"HLEN", "{queue}:schedules"}) == Strings{"0"});
}

TEST_CASE("A config's schedule hides one of its name that was set at run time", "[store]") {
  Rig rig;
  rig.call("schedule_set", {"h", "own", "", "every", "1m"});
  rig.join("s", hourly);
  CHECK(listed_schedules(rig).at(0).handler == "a");
  CHECK(rig.try_call("schedule_set", {"h", "own", "", "every", "1m"}).error.has_value());
  rig.join("s", "[handlers.a]\n");
  CHECK(listed_schedules(rig).at(0).handler == "own");
}

TEST_CASE("A schedule whose zone a host lacks is tried again, and holds up no other", "[store]") {
  Rig rig;
  rig.join("s", hourly);
  rig.call("schedule_set", {"far", "a", "", "cron", "* * * * *", "timezone", "Asia/Tokyo"});
  rig.tick(an_hour);
  DueSchedules taken = take_due(rig);
  for (DueSchedule& each : taken.due) each.timezone = each.name == "far" ? "Asia/Newer" : "UTC";
  CHECK(fire_planned(rig, plan_firings(taken)).size() == 2);
  CHECK_THAT(listed_schedules(rig).at(0).error.value(), Catch::Contains("Asia/Newer"));
  CHECK(listed_schedules(rig).at(1).fired == 1);
  rig.tick(60'000);
  fire_all_due(rig);
  CHECK((listed_schedules(rig).at(0).fired == 1 && !listed_schedules(rig).at(0).error));
}

TEST_CASE("Each of a large config's schedules gets going", "[store]") {
  Rig rig;
  std::string toml = "[handlers.a]\n";
  for (int i = 0; i < 500; ++i) toml += fmt::format("[schedules.n{}]\nhandler = 'a'\nevery = '1h'\n", i);
  rig.join("s", toml);
  CHECK(fire_all_due(rig).empty());
  rig.tick(an_hour);
  CHECK(fire_all_due(rig).size() == 500);
}

}  // namespace
}  // namespace queue::rig
