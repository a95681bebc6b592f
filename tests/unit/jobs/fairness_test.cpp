// Nobody starves: the bounds that docs/budgets.md states, under pools that take back all that they can.
#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

// Pools with a backlog in each of their kinds of job, a kind being a queue and a handler. A worker reports a job and
// claims in one call, as a real one does; an idle worker claims only after a hint.
struct GreedyPools : FleetOfOne {
  struct Kind {
    std::string pool;
    std::string queue;
    std::string handler;
  };

  void start(const std::string& limits, const std::vector<Kind>& kinds, const std::string& group = "") {
    std::map<std::string, std::pair<std::set<std::string>, std::set<std::string>>> pools;
    for (const Kind& kind : kinds) {
      pools[kind.pool].first.insert(kind.queue);
      pools[kind.pool].second.insert(kind.handler);
    }
    for (const auto& [pool, serves] : pools) {
      std::string toml = limits;
      for (const std::string& handler : serves.second)
        toml += fmt::format("[handlers.{}]\nconcurrency_group = 'api'\n", handler);
      // With no list a pool serves all queues in turn, which only one with a handler of its own may do here.
      join(pool, toml,
           serves.first.size() == 1 && serves.second.contains("a") ? Strings{*serves.first.begin()} : Strings{});
    }
    for (const Kind& kind : kinds) {
      push_many(150,
                {.handler = kind.handler, .queue = kind.queue, .group = group, .payload = kind.queue + kind.handler});
      answer_hints();
      tick(1);
      answer_hints();
    }
    starts.clear();
  }

  void claim(const std::string& pool, const std::vector<Outcome>& outcomes) {
    for (const Taken& taken : exchange({pool}, outcomes, 1)) {
      running.emplace_back(pool, taken.id);
      starts.push_back(taken.payload);
    }
  }

  void answer_hints() {
    for (bool woken = true; woken;) {
      settle();
      woken = false;
      for (const auto& [pool, supervisor] : fleet()) {
        if (supervisor.asleep || frozen.contains(pool)) continue;
        claim(pool, {});
        woken = true;
      }
    }
  }

  void end_one(std::size_t which) {
    REQUIRE_FALSE(running.empty());
    const auto job = running.begin() + static_cast<std::ptrdiff_t>(which % running.size());
    const auto [pool, id] = *job;
    running.erase(job);
    tick(1);
    claim(pool, {{id}});
    answer_hints();
  }

  // The most starts of others that came between two of this kind.
  [[nodiscard]] std::ptrdiff_t longest_wait(const std::string& kind) const {
    std::ptrdiff_t longest = 0;
    for (auto from = starts.begin(); from != starts.end();) {
      const auto next = std::find(from, starts.end(), kind);
      longest = std::max(longest, next - from);
      from = next == starts.end() ? next : next + 1;
    }
    return longest;
  }

  std::deque<std::pair<std::string, std::string>> running;
  Strings starts;
  std::set<std::string> frozen;
};

TEST_CASE_METHOD(GreedyPools, "Freed room goes by turn across pools, queues and handlers") {
  const auto kinds =
      GENERATE(std::vector<Kind>{{"s", "x", "a"}, {"t", "y", "a"}}, std::vector<Kind>{{"s", "x", "b"}, {"t", "x", "c"}},
               std::vector<Kind>{{"s", "x", "a"}, {"t", "y", "a"}, {"u", "x", "b"}, {"u", "y", "c"}});
  const auto [limits, group] =
      GENERATE(std::pair{"[groups.api]\nconcurrency_limit = 2\n", ""}, std::pair{"[groups.api]\ncost_budget = 3\n", ""},
               std::pair{"[groups.'t:*']\nconcurrency_limit = 2\n", "t:1"},
               std::pair{"[queues.x]\nconcurrency_limit = 2\n[queues.y]\nconcurrency_limit = 2\n", ""});
  start(limits, kinds, group);
  std::mt19937 dice(1);
  while (starts.size() < 100) end_one(std::string(limits).starts_with("[queues") ? 0 : dice());
  for (const Kind& kind : kinds) {
    INFO(limits << kind.queue << kind.handler << " in " << JsonArray::of(starts).text());
    CHECK(longest_wait(kind.queue + kind.handler) <= std::ssize(fleet()) * std::ssize(kinds));
  }
}

TEST_CASE_METHOD(GreedyPools, "A pool that misses its turn gets no other until it calls again") {
  start(GENERATE("[groups.api]\nconcurrency_limit = 1\n", "[groups.api]\ncost_budget = 1\n"),
        {{"s", "x", "a"}, {"t", "y", "a"}});
  frozen.insert("t");
  // A job of the first pool may have reserved before the frozen pool's.
  for (int left = 2; left > 0 && !running.empty(); --left) end_one(0);
  REQUIRE(running.empty());
  starts.clear();
  pass(300);
  answer_hints();
  REQUIRE(running.size() == 1);
  for (int more = 0; more < 5; ++more) end_one(0);
  CHECK(starts == Strings(6, "xa"));
  frozen.clear();
  answer_hints();
  end_one(0);
  end_one(0);
  CHECK(std::ranges::count(starts, "ya") == 1);
}

TEST_CASE_METHOD(GreedyPools, "A job with a limit of its own starts once its busy group has drained to it") {
  const std::string group = GENERATE("", "t:1");
  start("[groups.api]\nconcurrency_limit = 4\n", {{"s", "x", "a"}}, group);
  push({.queue = "x", .group = group, .limit = 1, .priority = 5, .payload = "alone"});
  answer_hints();
  for (int ended = 0; ended < 4; ++ended) end_one(0);
  REQUIRE_FALSE(starts.empty());
  CHECK(starts.front() == "alone");
  CHECK(running.size() == 4);
}

// How many others start before the job, while random ones end.
int starts_before(GreedyPools& pools, Push job) {
  std::mt19937 dice(GENERATE(1U, 2U));
  pools.answer_hints();
  for (int ended = 0; ended < 20; ++ended) pools.end_one(dice());
  job.payload = "late";
  pools.push(job);
  pools.starts.clear();
  pools.answer_hints();
  while (pools.starts.size() < 100 && std::ranges::count(pools.starts, "late") == 0) pools.end_one(dice());
  return static_cast<int>(std::ranges::find(pools.starts, "late") - pools.starts.begin());
}

TEST_CASE_METHOD(GreedyPools, "A job that needs several busy limits gets them all") {
  const std::string wide = GENERATE("concurrency_limit = 2", "cost_budget = 2");
  const std::string narrow = GENERATE("concurrency_limit = 2", "cost_budget = 2");
  const auto [group, queue] = GENERATE(std::pair{"t:0", "default"}, std::pair{"", "mail"}, std::pair{"t:0", "mail"});
  const auto [handler, provider] = GENERATE(std::pair{"llm", ""}, std::pair{"a", "api"});
  INFO(wide << ' ' << narrow << ' ' << group << ' ' << queue << ' ' << handler);
  join("s", fmt::format("[groups.'t:*']\n{0}\n[queues.mail]\n{0}\n[groups.api]\n{1}\n"
                        "[handlers.a]\n[handlers.llm]\nconcurrency_group = 'api'\n",
                        narrow, wide));
  push_many(80, {.group = "t:0"});
  push_many(80, {.queue = "mail"});
  for (int tenant = 1; tenant <= 4; ++tenant)
    push_many(20, {.handler = handler, .group = fmt::format("t:{}", tenant), .provider = provider});
  CHECK(starts_before(*this, {.handler = handler, .queue = queue, .group = group, .provider = provider}) <= 50);
}

TEST_CASE_METHOD(GreedyPools, "A group with jobs of many handlers parked still gets to its job in another queue") {
  std::string toml = "[groups.'t:*']\nconcurrency_limit = 2\n[groups.closed]\nconcurrency_limit = 0\n[handlers.a]\n";
  for (int handler = 0; handler < 12; ++handler) toml += fmt::format("[handlers.h{}]\n", handler);
  join("s", toml);
  // This keeps the queue's count of rounds, which gets far ahead of the other's.
  push({.queue = "mail", .group = "closed"});
  push_many(300, {.queue = "mail", .group = "t:1"});
  run_all();
  for (int handler = 0; handler < 12; ++handler)
    push_many(15, {.handler = fmt::format("h{}", handler), .queue = "bulk", .group = "t:0"});
  CHECK(starts_before(*this, {.queue = "mail", .group = "t:0"}) <= 14);
}

TEST_CASE_METHOD(FleetOfOne, "A reservation does not idle a provider while the job's queue is full") {
  join("s",
       "[queues.reports]\nconcurrency_limit = 1\n[groups.api]\ncost_budget = 4\n"
       "[handlers.a]\nconcurrency_group = 'api'\n[handlers.b]\n");
  push({});
  const Strings first = take();
  const std::string costly = push({.queue = "reports", .cost = 4});
  REQUIRE(take().empty());
  const std::string slow = push({.handler = "b", .queue = "reports"});
  REQUIRE(take() == Strings{slow});
  const std::string cheap = push({});
  end({first.at(0)});
  CHECK(take() == Strings{cheap});

  push({.handler = "b", .queue = "reports"});
  end({slow});
  CHECK(take().empty());
  end({cheap});
  CHECK(take() == Strings{costly});
}

TEST_CASE_METHOD(FleetOfOne, "A silent pool's job that needs two limits does not keep its tenant's slot for good") {
  const std::string limits = fmt::format("[groups.'t:*']\nconcurrency_limit = 1\n[groups.api]\n{} = 1\n",
                                         GENERATE("concurrency_limit", "cost_budget"));
  join("s", limits + "[handlers.a]\n[handlers.b]\nconcurrency_group = 'api'\n");
  join("silent", limits + "[handlers.llm]\nconcurrency_group = 'api'\n");
  const std::string first = push({.group = "t:0"});
  const std::string second = push({.group = "t:0"});
  REQUIRE(take() == Strings{first});
  push({.handler = "llm", .group = "t:0"});
  REQUIRE(take(1, "silent").empty());
  const std::string other = push({.handler = "b", .group = "t:1"});
  REQUIRE(take() == Strings{other});

  end({first});
  REQUIRE(take().empty());
  end({other});
  pass(300);
  CHECK(take() == Strings{second});
}

TEST_CASE_METHOD(FleetOfOne, "One push wakes one idle pool, and the others if more is left or that pool is silent") {
  for (const char* pool : {"t", "u", "s"}) join(pool, "[handlers.a]\n");
  settle();
  for (const char* pool : {"t", "u", "s"}) take(1, pool);
  const auto awake = [&] {
    settle();
    return std::ranges::count_if(fleet(), [](const auto& pool) { return !pool.second.asleep; });
  };
  push({});
  CHECK(awake() == 1);
  SECTION("it takes the job") {
    CHECK(exchange({}, {}, 1).size() == 1);
    pass(100);
    CHECK(awake() == 1);
  }
  SECTION("it leaves another") {
    push({});
    CHECK(exchange({}, {}, 1).size() == 1);
    CHECK(awake() == 3);
  }
  SECTION("it is silent") {
    pass(100);
    CHECK(awake() == 3);
  }
}

TEST_CASE_METHOD(FleetOfOne, "A flood of due jobs makes no later one late") {
  join("s", "[queues.bulk]\nconcurrency_limit = 0\n[handlers.a]\n");
  push_many(1000, {.queue = "bulk", .delay = 100});
  const std::string later = push({.delay = 101});
  tick(200);
  CHECK(take() == Strings{later});
}

}  // namespace
}  // namespace queue::rig
