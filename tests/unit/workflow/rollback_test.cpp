// Redis goes back to an earlier state, as in a failover or a restore, between any two calls of a run's life.
#include "tests/unit/boundary.hpp"
#include "tests/unit/catch.hpp"
#include "workflow/advancer.hpp"
#include "workflow/runs.hpp"

namespace queue::rig {
namespace {

constexpr const char* three_steps = R"(
[handlers.a]
[workflows.w]
steps = [
  { name = "one", handler = "a" },
  { name = "each", for_each = "l", handler = "a", result = "r" },
  { name = "large", handler = "a", end = true },
]
)";

/// A state with this takes two calls of `run_draft`.
const std::string drafted_text(std::size_t{520} << 10, 'x');

struct RolledBackRun : Boundary {
  /// Takes a run to its end, and returns how many calls that took.
  int run_with_rollback(int from_call, int to_call) {
    rig.reset();
    rig.join("s", three_steps);
    const std::string id = start_run(client, {.workflow = "w", .state = R"({"l":[1,2]})"});
    int calls = 0;
    const auto before_call = [&] {
      rig.tick(1);
      if (calls == to_call)
        rig.redis({"EVAL", "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 1) end",
                   "0"});
      if (calls++ == from_call) rig.redis({"SWAPDB", "0", "1"});
    };
    Advancer advancer([&](std::string_view function, const Parts& arguments) {
      before_call();
      return client.call(function, arguments);
    });
    while (inspect_run(client, id).status == "running") {
      REQUIRE(calls < 100);
      if (advancer.advance() == Advancer::Found::moves) continue;
      before_call();
      if (!do_a_job({.number = calls})) rig.pass(beat_ms);
    }
    const RunDetails run = inspect_run_with_state(client, id);
    CHECK(std::tie(run.status, run.error) == std::tuple("succeeded", std::nullopt));
    const bool has_every_result = run.state == R"({"l":[1,2],"one":1,"r":[2,2],"large":")" + drafted_text + "\"}";
    CHECK(has_every_result);
    const Strings jobs = rig.listed_jobs();
    CHECK(jobs.size() == 4);
    for (const std::string& job : jobs) CHECK(job.starts_with("succeeded"));
    return calls;
  }

  bool do_a_job(const Worker& worker) {
    const std::vector<Taken> taken = rig.exchange(worker, {}, 1);
    if (taken.empty()) return false;
    const auto has = [&](const char* key) { return taken[0].payload.find(key) != std::string::npos; };
    const std::string result = has("item") ? "2" : has("one") ? R"({"large":")" + drafted_text + "\"}" : R"({"one":1})";
    rig.exchange(worker, {{.id = taken[0].id, .result = result}}, 0);
    return true;
  }
};

TEST_CASE_METHOD(RolledBackRun, "A move that was worked out from what Redis has since forgotten is not made") {
  constexpr int most_calls_forgotten = 4;
  const int calls = run_with_rollback(-1, -1);
  for (int from_call = 1; from_call < calls; ++from_call) {
    for (int to_call = std::max(0, from_call - most_calls_forgotten); to_call < from_call; ++to_call) {
      CAPTURE(from_call, to_call);
      run_with_rollback(from_call, to_call);
    }
  }
}

}  // namespace
}  // namespace queue::rig
