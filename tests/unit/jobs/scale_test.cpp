// What the store does differently once there are many handlers, queues, lanes or records, and must still get right.
#include <algorithm>

#include <fmt/core.h>

#include "core/typed_json.hpp"
#include "jobs/status.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

/// `keys` may hold {0}, the handler's number.
std::string numbered_handlers(int count, const std::string& keys = "") {
  std::string toml;
  for (int number = 0; number < count; ++number) toml += fmt::format(fmt::runtime("[handlers.h{0}]\n" + keys), number);
  return toml;
}

TEST_CASE_METHOD(FleetOfOne, "A tenant with jobs of many handlers gets no more turns than one with a single handler") {
  join("s", numbered_handlers(10));
  for (int number = 0; number < 30; ++number)
    push({.handler = fmt::format("h{}", number % 10), .group = "t:wide", .payload = "w"});
  push_many(10, {.handler = "h0", .group = "t:narrow", .payload = "n"});
  const std::string order = run_all();
  CHECK(order.size() == 40);
  CHECK(std::ranges::count(order.substr(0, 21), 'n') == 10);
}

TEST_CASE_METHOD(FleetOfOne, "A full tenant with many parked lanes uses all the room that it frees") {
  join("s", "[groups.'t:*']\nconcurrency_limit = 5\n" + numbered_handlers(40));
  for (int number = 0; number < 80; ++number) push({.handler = fmt::format("h{}", number % 40), .group = "t:1"});
  std::vector<Outcome> ended;
  for (int round = 0; round < 16; ++round) {
    exchange({}, std::exchange(ended, {}), 0);
    settle();
    for (Strings ids = take(); !ids.empty(); ids = take()) ended.push_back({ids.at(0)});
    REQUIRE(ended.size() == 5);
  }
}

TEST_CASE_METHOD(FleetOfOne, "A job is found behind hundreds of queues and handlers whose providers are full") {
  const bool one_provider = GENERATE(true, false);
  constexpr int count = 300;
  join("s",
       "[groups.'p:*']\nconcurrency_limit = 1\n[handlers.free]\n" +
           numbered_handlers(count, one_provider ? "concurrency_group = 'p:0'\n" : "concurrency_group = 'p:{0}'\n"));
  for (int number = 0; number < count; ++number)
    push_many(2, {.handler = fmt::format("h{}", number), .queue = fmt::format("q{}", number % 100)});
  Strings running;
  for (Strings ids = take(); !ids.empty(); ids = take()) running.push_back(ids.at(0));
  REQUIRE(std::ssize(running) == (one_provider ? 1 : count));

  const std::string newcomer = push({.handler = "free", .queue = "q99"});
  CHECK(take() == Strings{newcomer});
  CHECK(take().empty());
  end({running.back()});
  CHECK(is_woken());
  CHECK(take().size() == 1);
}

TEST_CASE_METHOD(FleetOfOne, "A queue's oldest wait follows its jobs as tenants take turns") {
  join("s", "[handlers.a]\n");
  std::map<std::string, Ms> waiting;
  for (const int tenant : {1, 1, 1, 2, 3, 2, 4, 5, 1}) {
    pass(100);
    waiting[push({.group = fmt::format("t:{}", tenant)})] = now();
  }
  while (!waiting.empty()) {
    const auto queue = decode_json<QueueStatus>(call("status_queues", {""}).at(1));
    CHECK(queue.oldest_waited_ms == now() - waiting.begin()->second);
    REQUIRE(waiting.erase(take().at(0)) == 1);
  }
}

TEST_CASE_METHOD(FleetOfOne, "Records of jobs that ended in one call are each listed, and all go") {
  join("s", "[retention]\nsucceeded = '2s'\n[handlers.a]\n");
  push_many(300, {});
  std::vector<Outcome> ended;
  Strings expected;
  for (Strings ids = take(300); !ids.empty(); ids = take(300)) {
    for (const std::string& id : ids) {
      ended.push_back({id});
      expected.push_back("succeeded " + id);
    }
  }
  exchange({}, ended, 0);
  CHECK(expected.size() == 300);
  CHECK(listed_jobs() == expected);
  if (GENERATE(true, false)) {
    pass(4000);
  } else {
    std::string cursor;
    do {
      cursor = command("purge", {JsonObject().add("state", "succeeded").add("cursor", cursor).text()}).at(0);
    } while (!cursor.empty());
  }
  CHECK(redis({"KEYS", "{queue}:records:*"}).empty());
  CHECK(redis({"HKEYS", "{queue}:jobs"}).empty());
}

TEST_CASE_METHOD(FleetOfOne, "Large results that ended in one call give way one at a time") {
  join("s", "[retention]\nmax_size = '350KB'\n[handlers.a]\n");
  push_many(10, {});
  std::vector<Outcome> ended;
  for (const std::string& id : take(10)) ended.push_back({.id = id, .result = std::string(100'000, 'r')});
  exchange({}, ended, 0);
  pass(1000);
  CHECK(listed_jobs().size() == 3);
}

TEST_CASE_METHOD(FleetOfOne, "What was cached is not believed after a restore, however many calls have followed it") {
  join("s", "[groups.'t:*']\nconcurrency_limit = 1\n[handlers.a]\n");
  const std::string first = push({.group = "t:1"});
  const Strings keys = redis({"KEYS", "*"});
  for (const std::string& key : keys) redis({"COPY", key, key, "DB", "1"});
  push({.group = "t:2"});
  redis({"SWAPDB", "0", "1"});
  const std::string after_restore = push({.group = "t:3"});
  // Both histories have now had the same number of calls.
  redis({"SWAPDB", "0", "1"});
  const Strings started = take(9);
  REQUIRE(started.size() == 2);
  CHECK(started[0] == first);
  CHECK(started[1] != after_restore);
  CHECK(cache_faults().empty());
  redis({"FLUSHALL"});
}

TEST_CASE_METHOD(FleetOfOne, "The status finds the tenant with the backlog among a thousand") {
  join("s", "[handlers.a]\n");
  for (int tenant = 0; tenant < 1000; ++tenant) push({.group = fmt::format("t:{}", tenant)});
  push_many(49, {.group = "t:777"});
  const auto busiest = decode_json<AccountStatus>(call("status_groups").at(0));
  CHECK(busiest.name == "t:777");
  CHECK(busiest.waiting == 50);
}

}  // namespace
}  // namespace queue::rig
