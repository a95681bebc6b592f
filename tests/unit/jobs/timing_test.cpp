// Start times, expiry, debouncing and order, where the model test does not reach: clocks, floods and what users read.
#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/wall_time.hpp"
#include "jobs/stuck_orders.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

struct Timed : FleetOfOne {
  Timed() { join("s", "[handlers.a]\n[handlers.b]\n"); }

  std::string push_with(const std::string& option, Ms from_now) {
    return call("push", {"a", "", option, std::to_string((now() + from_now) / 1000)}).at(0);
  }
  std::string state_of(const std::string& id) { return job(id)["state"].text(); }
  int count_of(const std::string& state) { return JsonView::parse(call("status").at(0))["jobs"][state].count(); }
  StuckOrders stuck() { return decode_json<StuckOrders>(call("stuck_orders").at(0), UnknownKeys::refuse); }

  std::string push_and_kill(const Push& doomed) {
    std::string id = push(doomed);
    REQUIRE(take() == Strings{id});
    end({id, "dead"});
    return id;
  }

  /// Returns the pages' ids, or for a function that changes jobs, nothing.
  Strings walk(const std::string& function, const JsonObject& filter) {
    Strings ids;
    std::string cursor;
    do {
      const std::string page = JsonObject(filter).add("cursor", cursor).text();
      const Strings reply = function == "list" ? call(function, {page}) : Strings{command(function, {page}).at(0)};
      cursor = reply.at(0);
      for (std::size_t at = 1; at < reply.size(); ++at) ids.push_back(JsonView::parse(reply[at])["id"].text());
    } while (!cursor.empty());
    std::ranges::sort(ids);
    return ids;
  }
};

TEST_CASE("A time is read with its offset", "[timing]") {
  const auto [text, unix_ms] = GENERATE(table<std::string, Ms>({{"2027-03-28T01:00:00Z", 1'806'195'600'000},
                                                                {"2027-03-28t06:30:00+05:30", 1'806'195'600'000},
                                                                {"2027-03-27 17:00-0800", 1'806'195'600'000},
                                                                {"2028-02-29T00:00:00.0001+00", 1'835'395'200'001},
                                                                {"1806195600.25", 1'806'195'600'250}}));
  CHECK(parse_time(text).time_since_epoch().count() == unix_ms);
  CHECK_THROWS_WITH(parse_time("2027-03-28T01:00:00"), Catch::Contains("lacks an offset"));
  CHECK_THROWS_WITH(parse_time("2027-02-29T01:00:00Z"), Catch::Contains("is not a time"));
  CHECK_THROWS_WITH(parse_time("1806195600000"), Catch::Contains("must be in seconds"));
}

TEST_CASE_METHOD(Timed, "FCALL takes the times that the command line takes, and no others", "[timing]") {
  const std::vector<Strings> parts{{"2027", "2028", "1970", "2100", "2199", "1969", "2200", "1806195600", "27"},
                                   {"-02", "-12", "-01", "-13", "-00", ""},
                                   {"-28", "-01", "-29", "-31", "-00", ""},
                                   {"T23:59", " 00:00", "t07:30", "T24:00", "T7:30", ""},
                                   {":00", ":60", "", ":61", ":5"},
                                   {"", ".5", ".123456", ".", ".9990"},
                                   {"Z", "+05:30", "-0800", "+02", "z ", "", "+2", "+24:00", "+05:", "UTC"}};
  std::mt19937 dice(1);
  int taken = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string text;
    for (const Strings& forms : parts) text += forms[dice() % (dice() % 4 == 0 ? forms.size() : 3)];
    const Resp reply = try_call("push", {"a", "", "at", text});
    INFO(text << ": " << reply.error.value_or("taken"));
    try {
      const Ms expected = parse_time(text).time_since_epoch().count();
      REQUIRE_FALSE(reply.error);
      REQUIRE(job(reply.parts.at(0))["at_ms"].integer() == expected);
      ++taken;
    } catch (const InputError& error) {
      REQUIRE(reply.error == "QUEUE_INPUT at: " + std::string(error.what()));
    }
  }
  CHECK(taken > 200);
}

TEST_CASE_METHOD(Timed, "A time follows Redis's clock when that is set back, and a duration does not", "[timing]") {
  command("pause", {"qdefault", "forever"});
  const std::string at = push_with("at", 10'000);
  const std::string expires_at = push_with("expires", 10'000);
  const std::string expires_in = push({.expires = 10'000});
  step_clock(-5000);
  call("maintain");
  pass(9999);
  CHECK(state_of(expires_in) == "waiting");
  pass(1);
  CHECK(state_of(expires_in) == "cancelled");
  pass(4999);
  CHECK(Strings{state_of(at), state_of(expires_at)} == Strings{"delayed", "waiting"});
  pass(2);
  CHECK(Strings{state_of(at), state_of(expires_at)} == Strings{"waiting", "cancelled"});
}

TEST_CASE_METHOD(Timed, "No job starts late while a flood of expiries is being cleared", "[timing]") {
  push_many(200, {.handler = "nobody's", .expires = 999});
  const std::string late = push({.expires = 1000});
  tick(1000);
  CHECK(take(9).empty());
  CHECK(count_of("waiting") > 0);
  CHECK(job(late)["error"].text() == "it expired before it started");
  settle();
  CHECK(count_of("cancelled") == 201);
}

TEST_CASE_METHOD(Timed, "A purge leaves alone the jobs that expire in its own call", "[timing]") {
  push_many(3, {.expires = 1000});
  push({});
  tick(1000);
  walk("purge", JsonObject().add("state", "waiting"));
  CHECK(count_of("waiting") == 0);
  CHECK(count_of("cancelled") == 3);
}

TEST_CASE_METHOD(Timed, "A job that runs at its deadline may succeed, and is never repeated", "[timing]") {
  const auto [kind, state] = GENERATE(table<std::string, std::string>({{"succeeded", "succeeded"},
                                                                       {"dead", "dead"},
                                                                       {"failed", "cancelled"},
                                                                       {"later", "cancelled"},
                                                                       {"interrupted", "cancelled"},
                                                                       {"unstarted", "cancelled"}}));
  const std::string id = push({.expires = 1000});
  REQUIRE(take() == Strings{id});
  pass(2000);
  CHECK(state_of(id) == "running");
  CHECK(exchange({}, {{id, kind}}, 1).empty());
  CHECK(state_of(id) == state);
  if (state == "cancelled") CHECK_THAT(why(id), Catch::Contains("it expired before it"));
  if (state == "dead") CHECK_THAT(try_call("retry", {"c", "1", id}).error.value(), Catch::Contains("has expired"));
}

TEST_CASE_METHOD(Timed, "A busy debounce key is put off for no longer than its max_delay", "[timing]") {
  Push change{.delay = 1000, .debounce = "k", .max_delay = 2500};
  const std::string id = push(change);
  for (int step = 1; step <= 5; ++step) {
    CHECK(exchange({}, {}, 1).empty());
    pass(501);
    change.payload = std::string(step % 2 == 0 ? 5000 : 1, static_cast<char>('0' + step));
    REQUIRE(push(change) == id);
  }
  CHECK(run_all() == "5");
  CHECK(redis({"HKEYS", "{queue}:blobs"}).empty());
}

TEST_CASE_METHOD(Timed, "Of the dead jobs of a debounce key, only that of the last change is retried", "[timing]") {
  push_and_kill({.payload = "1", .debounce = "k"});
  push_and_kill({.priority = 9, .payload = "2", .debounce = "k"});
  walk("retry_all", JsonObject().add("state", "dead"));
  CHECK(run_all() == "2");
}

TEST_CASE_METHOD(Timed, "A job that is cancelled as it runs holds its key until its process is gone", "[timing]") {
  const Push keyed = GENERATE(Push{.order = "k"}, Push{.debounce = "k"});
  const std::string first = push(keyed);
  REQUIRE(take() == Strings{first});
  command("cancel", {first});
  const std::string second = push(keyed);
  CHECK(take().empty());
  if (GENERATE(true, false)) {
    end({first, "interrupted"});
  } else {
    release({});
  }
  CHECK(take() == Strings{second});
}

TEST_CASE_METHOD(Timed, "A held job is told what is ahead of it", "[timing]") {
  const Strings ids = push_many(3, {.order = "k"});
  const std::string later = push({.delay = 5000, .order = "k"});
  REQUIRE(take(9) == Strings{ids[0]});
  CHECK(why(ids[1]) == "order | waiting behind job " + ids[0] + " of order key \"k\", which is running");
  CHECK(why(ids[2]) == "order | waiting behind 2 jobs of order key \"k\", from job " + ids[0] +
                           ", which is running, to job " + ids[1]);
  CHECK_THAT(why(later), Catch::StartsWith("delayed | due in 5") && Catch::Contains(", and behind 3 jobs"));
  command("cancel", {ids[0]});
  CHECK_THAT(why(ids[1]), Catch::EndsWith("was cancelled, and whose process is being ended"));
  CHECK_NOTHROW(parse_wait_facts(call("why", {ids[1]}), UnknownKeys::refuse));
}

TEST_CASE_METHOD(Timed, "The keys that dead jobs hold are counted until each is freed", "[timing]") {
  Strings dead;
  for (const std::string key : {"k", "k1", "k2"}) dead.push_back(push_and_kill({.queue = key, .order = key}));
  push_many(2, {.order = "k1"});
  REQUIRE(stuck().count == 3);
  CHECK(encode_json(stuck().worst.at(0)) == R"({"key":"k1","job":")" + dead[1] + R"(","behind":2})");
  command("retry", {dead[0]});
  CHECK(command("cancel", {dead[1]}) == Strings{"dead"});
  CHECK(stuck().count == 1);
  walk("purge", JsonObject().add("state", "dead"));
  CHECK(stuck().count == 0);
  CHECK(stuck().worst.empty());
}

TEST_CASE_METHOD(Timed, "Cancelling a dead job leaves its unique key to the job that has it now", "[timing]") {
  const std::string dead = push_and_kill({.unique = "u", .order = "k"});
  const std::string holder = push({.unique = "u"});
  command("cancel", {dead});
  CHECK(push({.unique = "u"}) == holder);
}

TEST_CASE_METHOD(Timed, "Held jobs are listed and purged whole, past any page", "[timing]") {
  Strings ids;
  while (ids.size() < 500) ids.push_back(push({.queue = ids.size() % 2 == 0 ? "x" : "y", .order = "k"}));
  const JsonObject waiting = JsonObject().add("state", "waiting");
  CHECK(walk("list", waiting) == ids);
  CHECK(walk("list", JsonObject(waiting).add("after", ids[299]).add("before", ids[310])) ==
        Strings(ids.begin() + 300, ids.begin() + 310));
  walk("purge", JsonObject(waiting).add("queue", "x"));
  CHECK(count_of("waiting") == 250);
  CHECK(take(9) == Strings{ids[1]});
  walk("purge", waiting);
  CHECK(count_of("waiting") == 0);
}

}  // namespace
}  // namespace queue::rig
