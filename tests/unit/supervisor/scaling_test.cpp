#include "supervisor/scaling.hpp"

#include <algorithm>
#include <random>

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("The pool grows to its backlog, as far as its bounds and memory let it") {
  const Bounds bounds{1, 8};
  CHECK(decide_growth({}, bounds) == Growth{1, Constraint::min});
  CHECK(decide_growth({.workers = 1, .demands = {{3}}}, bounds) == Growth{3, Constraint::backlog});
  CHECK(decide_growth({.workers = 3, .starting = 2, .demands = {{3}}}, bounds) == Growth{1, Constraint::backlog});
  CHECK(decide_growth({.workers = 1, .demands = {{21, 10}}}, bounds) == Growth{3, Constraint::backlog});
  CHECK(decide_growth({.workers = 1, .demands = {{500}}}, bounds) == Growth{7, Constraint::max});
  CHECK(decide_growth({.workers = 1, .demands = {{500, 1, 100_MiB}}, .room = 250_MiB}, bounds) ==
        Growth{2, Constraint::memory});
  CHECK(decide_growth({.workers = 1, .demands = {{500}}, .whole_workers = 1}, bounds) == Growth{1, Constraint::memory});
}

TEST_CASE("The pool does not grow for jobs that lack CPU, and says so unless others lack memory") {
  const Demand lacks_cpu{.claimable = 3, .admitted = false, .lacks_cpu = true};
  CHECK(decide_growth({.workers = 3, .demands = {lacks_cpu, {2}}}, {1, 8}) == Growth{2, Constraint::cpu});
  CHECK(decide_growth({.workers = 3, .demands = {lacks_cpu, {2, 1, 1_GiB, false}}}, {1, 8}) ==
        Growth{0, Constraint::memory});
}

TEST_CASE("An empty pool starts a worker whatever the room, unless admission would give it nothing") {
  CHECK(decide_growth({.demands = {{5, 1, 1_GiB}}, .room = 1_MiB}, {0, 8}) == Growth{1, Constraint::memory});
  CHECK(decide_growth({.demands = {{5, 1, 1_GiB, false}}, .room = 1_MiB}, {0, 8}) == Growth{0, Constraint::memory});
}

TEST_CASE("The longest idle retire first, and busy workers only when max has been lowered") {
  const std::vector<std::optional<Duration>> idle_for{20s, std::nullopt, 30s, 1s};
  CHECK(decide_retirements(idle_for, {0, 8}, 15s) == std::vector<std::size_t>{2, 0});
  CHECK(decide_retirements(idle_for, {3, 8}, 15s) == std::vector<std::size_t>{2});
  CHECK(decide_retirements({std::nullopt, std::nullopt}, {1, 1}, 15s).size() == 1);
}

TEST_CASE("max_workers follows a large or a lasting change, and no wobble") {
  Damper damper;
  Instant now;
  for (int second = 0; second < 100; ++second) REQUIRE_FALSE(damper.follows(2, 2 + second % 3 % 2, now += 1s));
  CHECK(damper.follows(8, 3, now));
  CHECK_FALSE(damper.follows(8, 6, now));
  CHECK(damper.follows(8, 7, now + 10s));
}

/// Workers that take jobs of up to two seconds, the one that worked last first, in steps of 100 ms.
struct SimulatedPool {
  static constexpr Duration idle_grace = 5s;
  static constexpr Bytes job_memory = 100_MiB;

  Bounds bounds;
  int jobs_that_fit = 0;
  std::mt19937 dice;
  std::vector<Instant> busy_until;
  Instant now;
  int waiting = 0;

  [[nodiscard]] int size() const { return static_cast<int>(busy_until.size()); }
  [[nodiscard]] int busy() const {
    return static_cast<int>(std::ranges::count_if(busy_until, [&](Instant until) { return until > now; }));
  }

  void take_jobs() {
    std::ranges::sort(busy_until, std::greater());
    for (Instant& until : busy_until) {
      if (until > now || waiting == 0 || busy() == jobs_that_fit) continue;
      until = now + 100ms * std::uniform_int_distribution(1, 20)(dice);
      --waiting;
    }
  }

  int grow() {
    const Demand demand{waiting, 1, job_memory, busy() < jobs_that_fit};
    const int add = decide_growth({size(), 0, {demand}, job_memory * (jobs_that_fit - busy())}, bounds).add;
    busy_until.insert(busy_until.end(), static_cast<std::size_t>(add), now);
    return add;
  }

  int retire() {
    std::vector<std::optional<Duration>> idle_for;
    idle_for.reserve(busy_until.size());
    for (const Instant until : busy_until) {
      idle_for.push_back(until > now ? std::nullopt : std::optional(elapsed(until, now)));
    }
    const auto places = decide_retirements(idle_for, bounds, idle_grace);
    for (const std::size_t place : places) busy_until.at(place) = Instant::min();
    return static_cast<int>(std::erase(busy_until, Instant::min()));
  }
};

TEST_CASE("Under bursts, ramps and trickles the pool keeps its bounds, does not flap and leaves no job waiting") {
  const auto seed = GENERATE(range(1U, 21U));
  const std::string_view load = GENERATE("burst", "ramp", "trickle");
  CAPTURE(seed, load);
  SimulatedPool pool{.dice = std::mt19937(seed)};
  const auto pick = [&](int least, int most) { return std::uniform_int_distribution(least, most)(pool.dice); };
  pool.bounds.min = pick(0, 3);
  pool.bounds.max = pool.bounds.min + pick(1, 20);
  pool.jobs_that_fit = pick(1, 30);

  int breaches = 0;
  int needless_waits = 0;
  int flaps = 0;
  Instant all_were_needed;
  for (int step = 0; step < 600 || pool.waiting > 0 || pool.size() > pool.bounds.min; ++step) {
    REQUIRE(step < 10'000);
    pool.now += 100ms;
    if (step < 600 && load == "burst" && step % 200 == 0) pool.waiting += pick(1, 60);
    if (step < 600 && load != "burst" && pick(0, 600) < (load == "ramp" ? step : 30)) ++pool.waiting;
    pool.take_jobs();
    if (pool.grow() > 0) all_were_needed = pool.now;
    pool.take_jobs();
    flaps += pool.retire() > 0 && pool.now - all_were_needed < SimulatedPool::idle_grace ? 1 : 0;
    breaches += pool.size() < pool.bounds.min || pool.size() > pool.bounds.max ? 1 : 0;
    breaches += pool.size() > std::max(pool.bounds.min, pool.jobs_that_fit) ? 1 : 0;
    needless_waits += pool.waiting > 0 && pool.busy() < std::min(pool.bounds.max, pool.jobs_that_fit) ? 1 : 0;
  }
  CHECK(breaches == 0);
  CHECK(flaps == 0);
  CHECK(needless_waits == 0);
}

}  // namespace
}  // namespace queue
