// The structs of workflow/ against the store's real functions: every key that Lua writes is declared, and means the
// same.
#include "tests/unit/boundary.hpp"
#include "jobs/job_view.hpp"
#include "schedules/policy.hpp"
#include "tests/unit/catch.hpp"
#include "workflow/advancer.hpp"
#include "workflow/bulk.hpp"
#include "workflow/failure_log.hpp"
#include "workflow/runs.hpp"

namespace queue::rig {
namespace {

constexpr const char* every_key = R"(
[handlers.a]
[workflows.w]
version = "v2"
max_cost_units = 40
max_running = 5
deadline = "1h"
steps = [
  { name = "ask", handler = "a", on = { go = "dig" } },
  { name = "dig", for_each = "l", handler = "a", result = "r", queue = "q", concurrency_group = "p", concurrency_limit = 3, cost_units = 4, tokens = 5 },
  { name = "kids", start_workflows = "k", workflow = "kid", end = true },
]
[workflows.kid]
max_transitions = 1
steps = [{ name = "wait", on = { go = "wait" } }]
)";

struct RunsBoundary : Boundary {
  /// Makes every move, and decodes strictly what the store sends for each.
  void advance() {
    Advancer advancer([this](std::string_view function, const Parts& arguments) {
      Parts reply = client.call(function, arguments);
      for (std::size_t at = 1; function == "run_take" && at < reply.size(); at += 3)
        taken.push_back(strictly<TakenRun>(reply[at]));
      if (function == "run_steps") strictly<std::vector<StepConfig>>(reply.at(0));
      if (function == "run_errors") strictly<StepFailure>(reply.at(0));
      return reply;
    });
    while (advancer.advance() == Advancer::Found::moves) {
    }
  }
  RunDetails inspect(const std::string& id) { return strictly<RunDetails>(rig.call("run_inspect", {id, "9"}).at(0)); }
  std::vector<Taken> claim() { return rig.exchange({}, {}, 9); }
  void finish(const Taken& job, const char* result) { rig.exchange({}, {{.id = job.id, .result = result}}, 0); }

  std::vector<TakenRun> taken;
};

TEST_CASE_METHOD(RunsBoundary, "A run that uses every key fits the structs at each of its steps") {
  rig.join("s", every_key);
  const NewRun start{.workflow = "w",
                     .state = R"({"l":[1,2],"k":[{}]})",
                     .options = {.idempotency_key = "i", .queue = "runs", .group = "g", .priority = 3, .awaited = true},
                     .policy = policy_of(rig.fleet().at("s").config)};
  const std::string id = start_run(client, start);
  CHECK(start_run(client, start) == id);
  advance();
  const Taken asking = claim().at(0);
  client.call_once("run_signal", {id, "go", "{}"});
  RunDetails run = inspect(id);
  CHECK(std::tie(run.queue, run.group, run.priority, run.signal) == std::tuple("runs", "g", 3, "go"));
  CHECK(std::tie(run.events, run.definition.version) == std::tuple(Strings{"go"}, "v2"));
  CHECK(run.deadline_at_ms == rig.now() + whole_ms(1h));

  finish(asking, "{}");
  advance();
  CHECK(taken.back().limits.max_running == 5);
  const std::vector<Taken> items = claim();
  REQUIRE(items.size() == 2);
  const auto item = strictly<JobView>(rig.call("inspect", {items[0].id}).at(0));
  CHECK(std::tie(item.run, item.step, item.queue) == std::tuple(id, "dig", "q"));
  const auto group = JsonView::parse(rig.call("status_groups", {"p"}).at(0));
  CHECK(std::tuple(group["running"].integer(), group["cost_units"].integer()) == std::tuple(2, 8));
  finish(items[0], "1");
  run = inspect(id);
  CHECK(std::tie(run.items, run.items_done, run.timeline.back().items) == std::tuple(2, 1, 2));

  finish(items[1], "2");
  advance();
  const std::string child = inspect(id).children.at(0).id;
  CHECK(strictly<RunView>(rig.call("run_list", {"{}"}).at(1)).parent == id);
  CHECK(list_runs(client, {.roots = true}, 9).size() == 1);
  CHECK(list_runs(client, {.status = "waiting"}, 9).at(0).id == child);
  CHECK(list_runs(client, {.workflow = "w", .after = child}, 9).at(0).id == id);

  client.call_once("run_signal", {child, "go", "{}"});
  advance();
  run = inspect(id);
  CHECK(std::tie(run.status, run.guardrail, run.ended_at_ms) == std::tuple("failed", "max_transitions", rig.now()));
  CHECK(strictly<RunTotals>(rig.call("run_totals").at(0)).trips.at("max_transitions") == 1);
  for (const GuardrailUse& use : run.budget()) CHECK(use.limit);

  while (client.call_once("run_retry", {id, "0"}).at(1) != "resumed") rig.call("run_walk", {id});
  taken.clear();
  advance();
  CHECK_FALSE(taken.empty());
}

TEST_CASE_METHOD(RunsBoundary, "A run's error quotes the data that failed it, and its line for the log does not") {
  rig.join("s", every_key);
  using Row = std::pair<const char*, const char*>;
  for (const auto& [state, output] :
       {Row{"secret", nullptr}, Row{"{}", "secret"}, Row{"{}", R"({"_next_step":"secret"})"},
        Row{"{}", R"({"_event":"secret"})"}, Row{R"({"l":"secret"})", R"({"_event":"go"})"},
        Row{R"({"k":["secret"]})", R"({"_next_step":"kids"})"}}) {
    const std::string id = start_run(client, {.workflow = "w", .state = state});
    advance();
    if (output != nullptr) finish(claim().at(0), output);
    advance();
    CHECK_THAT(inspect(id).error.value_or(""), Catch::Contains("secret"));
    const Strings notices = rig.call("run_failures");
    REQUIRE(notices.size() == 1);
    const auto notice = strictly<FailureNotice>(notices[0]);
    CHECK(notice.run == id);
    CHECK_THAT(notice.error, Catch::Contains("cannot") && !Catch::Contains("secret"));
  }
}

TEST_CASE_METHOD(RunsBoundary, "A run that uses every key for failure fits the structs") {
  rig.join("s", R"(
[handlers.a]
[workflows.w]
on_failure = "a"
steps = [
  { name = "dig", for_each = "l", handler = "a", max_failures = "50%", errors = "e", on_error = "ask", compensate = "a" },
  { name = "ask", on = { go = "ask" }, timeout = "1s" },
])");
  const std::string id = start_run(client, {.workflow = "w", .state = R"({"l":[1,2]})"});
  advance();
  const std::vector<Taken> items = claim();
  REQUIRE(items.size() == 2);
  rig.exchange({}, {{.id = items[0].id, .kind = "dead"}}, 0);
  RunDetails run = inspect(id);
  CHECK(std::tie(run.items_failed, run.items_running, run.awaited_job) == std::tuple(1, 1, items[1].id));
  finish(items[1], "2");
  advance();
  CHECK(inspect(id).wakes_at_ms == rig.now() + 1001);

  rig.pass(1001);
  advance();
  run = inspect(id);
  CHECK(std::tie(run.cause, run.compensations.at(0).job) == std::tuple("timeout", run.awaited_job));
  CHECK(run.timeline.at(0).jobs == Strings{items[0].id, items[1].id});
  CHECK(strictly<RunTotals>(rig.call("run_totals").at(0)).failures.at("w").at("timeout") == 1);
  const auto selected = strictly<SelectedRun>(rig.call("run_select", {R"({"action":"retry"})"}).at(1));
  CHECK_THAT(selected.objection.value_or(""), Catch::Contains("begun to compensate"));

  // A notice that its taker never confirms is given out again.
  const Strings taken_notices = rig.call("run_failures");
  CHECK(rig.call("run_failures").empty());
  rig.pass(10'000);
  CHECK(rig.call("run_failures") == taken_notices);
  rig.call("run_failures_logged", taken_notices);
  rig.pass(10'000);
  CHECK(rig.call("run_failures").empty());
}

}  // namespace
}  // namespace queue::rig
