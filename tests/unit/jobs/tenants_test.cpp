// Limits that are set at run time, plans, weights, and the provider that a push names.
#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "budgets/run_time_limits.hpp"
#include "jobs/push_batch.hpp"
#include "jobs/status.hpp"
#include "tests/unit/boundary.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

struct Tenants : FleetOfOne {
  void limit(const std::string& group, Strings words) {
    words.insert(words.begin(), {"group", group});
    call("limit", words);
    settle();
  }

  /// As "key=value from source", for each.
  Strings in_force(const std::string& name, const std::string& kind = "group") {
    Strings lines;
    const auto reply = command("edit_limits", {kind, name});
    for (const auto& each : decode_json<AccountLimits>(reply.at(0), UnknownKeys::refuse).in_force)
      lines.push_back(fmt::format("{}={} from {}", each.key, each.value, each.source));
    return lines;
  }

  /// How many of about so many starts each payload gets, from a worker that takes up to `batch` at once.
  std::map<std::string, int> shares(int starts, int batch = 1) {
    std::map<std::string, int> counts;
    std::vector<Outcome> done;
    while (starts > 0) {
      const auto taken = exchange({}, std::exchange(done, {}), batch);
      REQUIRE_FALSE(taken.empty());
      for (const Taken& job : taken) {
        done.push_back({job.id});
        ++counts[job.payload];
        --starts;
      }
    }
    exchange({}, done, 0);
    return counts;
  }
};

const std::string tenant_plans =
    "[groups.'t:*']\nconcurrency_limit = 1\ncost_budget = 9\nrate_limit = '50/1h'\n"
    "[plans.pro]\nconcurrency_limit = 3\ncost_budget = 20\n[handlers.a]\n";

TEST_CASE_METHOD(Tenants, "Key by key, run time wins over the plan, and the plan over the config", "[tenants]") {
  join("s", tenant_plans);
  const Strings ids = push_many(8, {.group = "t:1"});
  CHECK(take(8).size() == 1);
  CHECK(take(8).empty());
  limit("t:1", {"plan", "pro"});
  CHECK(is_woken());
  CHECK(take(8).size() == 2);
  CHECK(why(ids.back()).ends_with("3 of 3 jobs running (plans.pro.concurrency_limit)"));
  CHECK(call("limit", {"group", "t:1", "concurrency_limit", "5"}) == Strings{"plan", "pro", "concurrency_limit", "5"});
  CHECK(take(8).size() == 2);
  CHECK(why(ids.back()).ends_with("5 of 5 jobs running (concurrency_limit set by `queue limit`)"));
  CHECK(in_force("t:1") == Strings{"plan=pro from queue limit", "concurrency_limit=5 from queue limit",
                                   "cost_budget=20 from plans.pro", R"(rate_limit=50/1h from groups."t:*")"});
  const auto status = decode_json<AccountStatus>(call("status_groups", {"t:1"}).at(0), UnknownKeys::refuse);
  CHECK(status.plan == "pro");
  CHECK(status.sources == ByName<std::string>{{"concurrency_limit", "queue limit"},
                                              {"cost_budget", "plans.pro"},
                                              {"rate_limit", R"(groups."t:*")"}});
  limit("t:1", {"clear", "concurrency_limit"});
  CHECK(in_force("t:1").at(1) == "concurrency_limit=3 from plans.pro");
  limit("t:1", {"clear"});
  CHECK(in_force("t:1") == in_force("t:2"));
}

TEST_CASE_METHOD(Tenants, "A run-time limit replaces the one that a handler puts on its group", "[tenants]") {
  join("s", "[handlers.a]\nconcurrency_group = 'api'\nconcurrency_limit = 2\n");
  push_many(8, {});
  limit("api", {"cost_budget", "100"});
  CHECK(take(8).size() == 2);
  limit("api", {"concurrency_limit", "5"});
  CHECK(take(8).size() == 3);
}

TEST_CASE_METHOD(Tenants, "A queue's limits can be set before any config is known", "[tenants]") {
  call("limit", {"queue", "default", "max_waiting", "2", "concurrency_limit", "0"});
  push_many(2, {});
  CHECK(push({}).empty());
  join("s", "[handlers.a]\n");
  CHECK(take(2).empty());
  call("limit", {"queue", "default", "clear", "concurrency_limit"});
  CHECK(is_woken());
  CHECK(take(2).size() == 2);
}

TEST_CASE_METHOD(Tenants, "A job that was over a whole budget rejoins when a plan raises it", "[tenants]") {
  join("s", tenant_plans);
  const std::string costly = push({.group = "t:1", .cost = 15});
  CHECK(take().empty());
  CHECK(why(costly).starts_with("cost_exceeds_budget"));
  limit("t:1", {"plan", "pro"});
  CHECK(is_woken());
  CHECK(take() == Strings{costly});
}

TEST_CASE_METHOD(Tenants, "A plan follows the config, and keeps its last limits once it has left", "[tenants]") {
  const auto with_pro = [](int limit) {
    return fmt::format("[plans.pro]\nconcurrency_limit = {}\n[handlers.a]\n", limit);
  };
  const auto limit_of_tenant = [&] { return in_force("t:1").at(1); };
  join("s", "[groups.'t:*']\nconcurrency_limit = 1\n[handlers.a]\n");
  join("t", with_pro(3));
  limit("t:1", {"plan", "pro"});
  limit("t:2", {"plan", "pro"});
  CHECK(limit_of_tenant() == "concurrency_limit=3 from plans.pro");
  join("s", with_pro(5));
  CHECK(limit_of_tenant() == "concurrency_limit=3 from plans.pro");
  leave("t", "left");
  CHECK(call("withdrawn_plans").empty());

  join("s", "[handlers.a]\n");
  drop_cache();
  CHECK(limit_of_tenant() == "concurrency_limit=5 from plans.pro");
  CHECK(call("withdrawn_plans") == Strings{"pro", "2"});
  CHECK(try_call("limit", {"group", "t:3", "plan", "pro"}).error);
  limit("t:2", {"clear"});
  CHECK(call("withdrawn_plans") == Strings{"pro", "1"});

  join("s", with_pro(7));
  CHECK(limit_of_tenant() == "concurrency_limit=7 from plans.pro");
  CHECK(call("withdrawn_plans").empty());
}

TEST_CASE_METHOD(Tenants, "A bad setting is refused with its cause, and sets nothing", "[tenants]") {
  join("s", tenant_plans);
  const std::vector<std::pair<Strings, std::string>> cases{
      {{}, "takes group G or queue Q"},
      {{"handler", "a", "weight", "2"}, "takes group G or queue Q"},
      {{"group", "", "weight", "2"}, "must not be empty"},
      {{"group", "t:*", "weight", "2"}, "is a pattern"},
      {{"group", "g", "weight", "2", "plan", "gold"}, R"(there is no plan "gold")"},
      {{"group", "g", "weight", "2", "limit", "2"}, R"(a group has no key "limit")"},
      {{"group", "g", "max_waiting", "2"}, R"(a group has no key "max_waiting")"},
      {{"queue", "q", "weight", "2"}, R"(a queue has no key "weight")"},
      {{"group", "g", "weight", "0"}, "from 1 to 100000"},
      {{"group", "g", "concurrency_limit", "-1"}, "from 0 to"},
      {{"group", "g", "rate_limit", "5"}, "a rate such as"},
      {{"group", "g", "weight"}, "weight has no value"},
      {{"group", "g", "weight", "2", "weight", "3"}, "given twice"},
      {{"group", "g", "clear", "all"}, R"(no key "all")"}};
  for (const auto& [words, cause] : cases) {
    const std::string error = try_call("limit", words).error.value_or("taken");
    INFO(error);
    CHECK((error.starts_with("QUEUE_INPUT") && error.find(cause) != std::string::npos));
  }
  CHECK(call("list_limits", {""}) == Strings{""});
}

TEST_CASE_METHOD(Tenants, "FCALL takes the rates that the config takes, and no others", "[tenants]") {
  for (const std::string count : {"0", "5", " 1_000 ", "1_", "1.0", "5k", "-1", "", "1000000000000", "1000000000001"}) {
    for (const std::string window : {"1m", "m", " min ", "90", "1h30m", "0.5s", "0s", "500us", "", "36501d", "1m/2"}) {
      const std::string text = count + '/' + window;
      std::optional<Rate> expected;
      try {
        expected = parse_rate(text);
      } catch (const InputError&) {
        expected.reset();
      }
      const Resp reply = try_call("limit", {"group", "g", "token_rate", text});
      INFO(text);
      REQUIRE(expected == (reply.error ? std::nullopt : std::optional(parse_rate(reply.parts.at(1)))));
    }
  }
}

TEST_CASE_METHOD(Tenants, "Tenants share turns by their weights", "[tenants]") {
  join("s", "[groups.c]\nweight = 2\n[plans.pro]\nweight = 5\n[handlers.a]\n[handlers.b]\n");
  limit("b", {"plan", "pro"});
  const bool has_many_lanes = GENERATE(false, true);
  for (const std::string group : {"a", "b", "c"}) {
    push_many(60, {.group = group, .payload = group});
    push_many(60, {.handler = has_many_lanes ? "b" : "a", .group = group, .payload = group});
  }
  const auto next_starts = [&](int starts) {
    shares(16);
    auto counts = shares(starts);
    return std::vector{counts["a"], counts["b"], counts["c"]};
  };
  CHECK(next_starts(80) == std::vector{10, 50, 20});
  limit("b", {"clear"});
  CHECK(next_starts(40) == std::vector{10, 10, 20});
}

TEST_CASE_METHOD(Tenants, "Weights hold when a worker takes jobs in batches", "[tenants]") {
  const int weight = GENERATE(2, 3, 4);
  join("s", fmt::format("[groups.b]\nweight = {}\n[handlers.a]\n", weight));
  for (const std::string group : {"a", "b"}) {
    Strings arguments{fmt::format("default\ta\t\t\thh\t{}\t\t0", group), "", "", "4000"};
    arguments.resize(4004, group);
    command("push_batch", arguments);
  }
  for (const int batch : {2, 3, 8, 16, 50}) {
    auto counts = shares(30 * batch, batch);
    INFO("weight " << weight << ", batches of " << batch << ": " << counts["b"] << " to " << counts["a"]);
    CHECK(std::abs(counts["b"] - weight * counts["a"]) <= counts["b"] / 10);
  }
}

TEST_CASE_METHOD(Tenants, "A heavy tenant that pushes a job at a time keeps no other waiting", "[tenants]") {
  join("s", "[groups.heavy]\nweight = 1000\n[handlers.a]\n");
  push_many(10, {.group = "light", .payload = "light"});
  int light = 0;
  for (int turn = 0; turn < 10; ++turn) {
    push({.group = "heavy", .payload = "heavy"});
    light += shares(1)["light"];
  }
  CHECK(light >= 1);
}

TEST_CASE_METHOD(Tenants, "A push's provider takes the place of its handler's, beside its own group", "[tenants]") {
  const std::string table = GENERATE("groups.other", "groups.'oth*'");
  join("s", fmt::format("[{}]\nconcurrency_limit = 3\n[groups.'t:*']\nconcurrency_limit = 2\n", table) +
                "[handlers.a]\nconcurrency_group = 'api'\nconcurrency_limit = 1\n");
  push_many(2, {});
  push_many(4, {.group = "t:1", .provider = "other"});
  const std::string last = push_many(4, {.group = "t:2", .provider = "other"}).back();
  const Strings taken = take(10);
  CHECK(taken.size() == 4);
  CHECK(job(last)["concurrency_group"].text() == "other");
  CHECK(why(last).find(R"(group "other": 3 of 3 jobs running)") != std::string::npos);
  CHECK(JsonView::parse(call("status_handlers").at(0))["waiting"].integer() == 6);
  std::vector<Outcome> done;
  for (const std::string& id : taken) done.push_back({id});
  exchange({}, done, 0);
  for (const auto& [id, account] : accounts().members()) CHECK(account["running"].integer() == 0);
}

TEST_CASE_METHOD(Tenants, "Tenants with keys of their own share one lane set", "[tenants]") {
  join("s", "[groups.'key:*']\nconcurrency_limit = 1\n[handlers.a]\n");
  for (int tenant = 0; tenant < 40; ++tenant)
    push_many(2, {.group = fmt::format("t:{}", tenant), .provider = fmt::format("key:{}", tenant)});
  CHECK(redis({"ZCARD", "{queue}:sets"}) == Strings{"1"});
  std::size_t started = 0;
  for (Strings ids = take(8); !ids.empty(); ids = take(8)) started += ids.size();
  CHECK(started == 40);
}

TEST_CASE_METHOD(Tenants, "A costly job is not kept out by its group and its provider in turn", "[tenants]") {
  join("s", "[groups.'*']\ncost_budget = 4\n[handlers.a]\n");
  push_many(40, {.group = "t:1", .provider = "key:2", .cost = 1});
  push_many(40, {.group = "t:2", .provider = "key:1", .cost = 1});
  std::deque<std::string> running;
  const auto fill = [&] {
    for (Strings ids = take(); !ids.empty(); ids = take()) running.push_back(ids.front());
  };
  fill();
  const std::string costly = push({.handler = "a", .group = "t:1", .provider = "key:1", .cost = 4, .priority = 1});
  for (int ended = 0; ended < 20 && job(costly)["state"].text() == "waiting"; ++ended) {
    end({running.front()});
    running.pop_front();
    fill();
  }
  CHECK(job(costly)["state"].text() == "running");
}

TEST_CASE_METHOD(Boundary, "A command's push and a client's name a provider alike", "[tenants]") {
  rig.join("s", "[groups.listed]\n[handlers.a]\n");
  for (const std::string provider : {"listed", "key:1"}) {
    PushBatch batch;
    batch.add({"a", "", {.group = "g", .concurrency_group = provider}});
    CHECK(batch.push(client).ids.at(0).substr(stamp_length) ==
          rig.push({.group = "g", .provider = provider}).substr(stamp_length));
  }
}

}  // namespace
}  // namespace queue::rig
