// The structs of jobs/ against the store's real functions: every key that Lua writes is declared, and means the same.
#include <fmt/core.h>

#include "jobs/explain.hpp"
#include "jobs/operations.hpp"
#include "jobs/push_batch.hpp"
#include "jobs/selection.hpp"
#include "jobs/waiting_jobs.hpp"
#include "tests/unit/boundary.hpp"
#include "tests/unit/catch.hpp"

namespace queue::rig {
namespace {

struct JobsBoundary : Boundary {
  std::string push(PushOptions options = {}) {
    PushBatch batch;
    batch.add({"a", "payload", std::move(options)});
    return batch.push(client).ids.at(0);
  }
  WaitFacts facts_of(const std::string& id) { return parse_wait_facts(rig.call("why", {id}), UnknownKeys::refuse); }
  void report(const std::string& supervisor, const SupervisorReport& said) {
    rig.call("beat", {supervisor, report_json(said).text()});
  }
};

TEST_CASE_METHOD(JobsBoundary, "A command's push and a client's put the same job in the same lane") {
  const auto lane_of = [](const std::string& id) { return id.substr(stamp_length); };
  CHECK(lane_of(push()) == lane_of(rig.push({})));
  CHECK(lane_of(push({.queue = "q", .group = "g", .limit = 2, .cost = 3, .tokens = 0, .priority = -5})) ==
        lane_of(rig.push({.queue = "q", .group = "g", .limit = 2, .cost = 3, .tokens = 0, .priority = -5})));
}

TEST_CASE_METHOD(JobsBoundary, "Every option of a push comes back in the job's view") {
  const std::string id = push({.queue = "q",
                               .group = "g",
                               .concurrency_group = "p",
                               .limit = 2,
                               .cost = 3,
                               .tokens = 4,
                               .priority = -5,
                               .delay = 6s,
                               .unique = "u",
                               .unique_for = 7s,
                               .awaited = true});
  const auto job = strictly<JobView>(rig.call("inspect", {id}).at(0));
  CHECK(encode_json(job) ==
        fmt::format(R"({{"id":"{}","handler":"a","queue":"q","state":"delayed","attempts":0,"interruptions":0,)"
                    R"("group":"g","concurrency_group":"p","priority":-5,"limit":2,"cost":3,"tokens":4,"unique":"u",)"
                    R"("pushed_at_ms":{},"due_in_ms":{},"discard":false}})",
                    id, rig.now(), job.due_in_ms.value()));
  CHECK(*job.due_in_ms / 10 == 600);
  CHECK(facts_of(id).due_in_ms == job.due_in_ms);
  CHECK_FALSE(job_answer(client, id));

  cancel_job(client, id);
  CHECK(strictly<JobView>(rig.call("answer", {id}).at(0)).state == "cancelled");
  rig.tick(6000);
  CHECK(push({.unique = "u"}) == id);
  rig.tick(2000);
  CHECK(push({.unique = "u"}) != id);
}

TEST_CASE_METHOD(JobsBoundary, "Only a job's own worker sets its progress, and a claim that goes back is no attempt") {
  rig.join("s", "[handlers.a]\n");
  const std::string id = push();
  const auto view = [&] { return strictly<JobView>(rig.call("inspect", {id}).at(0)); };
  REQUIRE(rig.exchange({"s", 1}, {}, 1).size() == 1);
  rig.call("progress", {"s", "1", id, "[1]"});
  rig.call("progress", {"s", "2", id, "[2]"});
  CHECK(view().progress == "[1]");
  REQUIRE(rig.exchange({"s", 1}, {{.id = id, .kind = "unstarted"}}, 1).size() == 1);
  CHECK_FALSE(view().progress);

  const std::int64_t started_at = rig.now();
  rig.tick(250);
  rig.exchange({"s", 1}, {{id}}, 0);
  rig.call("progress", {"s", "1", id, "[3]"});
  CHECK_FALSE(view().progress);
  CHECK(view().history == std::vector<AttemptView>{{"succeeded", {}, {}, started_at, started_at + 250}});
}

TEST_CASE_METHOD(JobsBoundary, "A job's view fits in every state, and a filter's keys reach the store") {
  rig.join("s", "[handlers.a]\n");
  const Strings ids{push(), push(), push(), push({.queue = "q", .delay = 1h}), push({.queue = "q", .delay = 1h})};
  REQUIRE(rig.exchange({}, {}, 3).size() == 3);
  rig.exchange({}, {{ids[0]}, {.id = ids[1], .kind = "dead"}}, 0);
  cancel_job(client, ids[4]);
  const std::string failed = rig.push_of_class("App\\Mail", {});
  REQUIRE(rig.exchange({}, {}, 1).size() == 1);
  rig.exchange({}, {{.id = failed, .kind = "failed", .handled = true}}, 0);
  const std::string waiting = push();

  for (const std::string_view state : job_states) {
    const auto listed = list_jobs(client, {.state = std::string(state)}).jobs;
    REQUIRE(listed.size() == 1);
    CHECK(strictly<JobView>(rig.call("inspect", {listed[0].id}).at(0)).state == state);
    CHECK(facts_of(listed[0].id).job.state == state);
  }
  CHECK(strictly<CauseCount>(rig.call("causes", {R"({"state":"dead"})"}).at(1)).example == ids[1]);
  CHECK(strictly<JobView>(rig.call("list", {R"({"state":"succeeded"})"}).at(1)).id == ids[0]);
  CHECK(list_jobs(client, {.queue = "q"}).jobs.size() == 2);
  CHECK(list_jobs(client, {}, {.after = failed}).jobs.at(0).id == waiting);
  CHECK(strictly<ClassCount>(rig.call("classes", {R"({"state":"failed"})"}).at(1)).job_class == "App\\Mail");
  CHECK(list_jobs(client, {.job_class = "App\\Mail"}).jobs.at(0).id == failed);
  CHECK(act_on_jobs(client, JobAction::purge, {.state = "delayed", .queue = "other"}).done == 0);
  CHECK(act_on_jobs(client, JobAction::retry, {.queue = "default"}).done == 1);
}

TEST_CASE_METHOD(JobsBoundary, "Every figure of the status fits its struct") {
  rig.join("s", R"(
    [queues.default]
    concurrency_limit = 1
    cost_budget = 9
    max_waiting = 8
    rate_limit = "7/1m"
    token_rate = "60/1h"
    [handlers.a]
    concurrency_group = "g"
    cost_units = 2
    tokens = 5
  )");
  push();
  push();
  push({.delay = 1h});
  REQUIRE(rig.exchange({}, {}, 2).size() == 1);
  rig.tick(50);
  set_pause(client, {.name = "default"}, 3s);
  const SupervisorReport said{.host = "h", .workers = {{.pid = 7}}, .stats = {{"a", {.mean_run = 2ms}}}};
  rig.call("beat", {"s", report_json(said).text(), "a", profile_json({.jobs = 4})});

  const Strings status = rig.call("status");
  CHECK(strictly<FleetTotals>(status.at(0)).jobs.at("running") == 1);
  CHECK(strictly<SupervisorReport>(status.at(2)).stats.at("a").mean_run == 2ms);
  CHECK(encode_json(strictly<QueueStatus>(rig.call("status_queues", {""}).at(1))) ==
        R"({"name":"default","waiting":1,"running":1,"concurrency_limit":1,"cost_units":2,"cost_budget":9,)"
        R"("rate_limit":{"used":1,"most":7,"window_ms":60000},"token_rate":{"used":5,"most":60,"window_ms":3600000},)"
        R"("paused":true,"resumes_in_ms":3000,"sources":{"concurrency_limit":"queues.default",)"
        R"("cost_budget":"queues.default","max_waiting":"queues.default","rate_limit":"queues.default",)"
        R"("token_rate":"queues.default"},)"
        R"("claimable":0,"delayed":1,"max_waiting":8,"next_waited_ms":50,)"
        R"("oldest_waited_ms":50})");
  CHECK(strictly<AccountStatus>(rig.call("status_groups").at(0)).name == "g");
  CHECK(strictly<HandlerAccount>(rig.call("status_handlers").at(0)).profile);
  CHECK(fleet_status(client).handlers.at(0).profile.jobs == 4);
}

TEST_CASE_METHOD(JobsBoundary, "The store defers a job under the name that `why` gives for it") {
  using Row = std::pair<const char*, WaitReason>;
  for (const auto& [limits, reason] : {
           Row{"[queues.default]\nconcurrency_limit = 1", WaitReason::queue_limit},
           Row{"[queues.default]\ncost_budget = 3", WaitReason::queue_budget},
           Row{"[groups.g]\nconcurrency_limit = 1", WaitReason::group_limit},
           Row{"concurrency_limit = 1", WaitReason::group_limit},
           Row{"[groups.g]\ncost_budget = 3", WaitReason::group_budget},
           Row{"[groups.g]\nrate_limit = '1/1h'", WaitReason::rate_limit},
           Row{"[queues.default]\ntoken_rate = '3/1h'", WaitReason::rate_limit},
           Row{"[groups.g]\ncost_budget = 1", WaitReason::cost_exceeds_budget},
           Row{"[groups.g]\ntoken_rate = '1/1h'", WaitReason::cost_exceeds_budget},
           Row{"", WaitReason::paused},
       }) {
    INFO(limits);
    rig.reset();
    rig.join("s", fmt::format("[handlers.a]\n{}\n", limits));
    if (reason == WaitReason::paused) set_pause(client, {.is_queue = false, .name = "g"}, 1h);
    push({.group = "g", .cost = 2, .tokens = 2});
    const std::string second = push({.group = "g", .cost = 2, .tokens = 2});
    rig.exchange({}, {}, 2);
    rig.exchange({}, {}, 2);

    CHECK(explain(facts_of(second)).reason == reason);
    const auto deferrals = strictly<FleetTotals>(rig.call("status").at(0)).deferrals;
    REQUIRE(deferrals.size() == 1);
    CHECK(deferrals.begin()->first == name_of(reason));
    CHECK(std::ranges::count(deferral_reasons, reason) == 1);

    const Strings counted = rig.call("backlog", {"default"});
    CHECK(strictly<WaitingCount>(counted.at(0)).parts == 1);
    CHECK(strictly<WaitFacts>(counted.at(1)).obstacle);
    CHECK(count_waiting_jobs(client, fleet_status(client).queues).at(0).why.reason == reason);
  }
}

TEST_CASE_METHOD(JobsBoundary, "A job waits for a failing handler only if the handler fails on every pool") {
  const std::string id = push();
  CHECK(explain(facts_of(id)).reason == WaitReason::no_worker);
  rig.join("s", "[handlers.a]\n");
  report("s", {.host = "h", .pid = 7, .blocked = {{"a", {WaitReason::handler_failing, "no such file"}}}});
  CHECK(explain(facts_of(id)).message == R"(handler "a" cannot start on h (pid 7): no such file)");
  CHECK(explain(facts_of(id)).reason == WaitReason::handler_failing);

  rig.join("t", "[handlers.a]\n");
  report("t", {.blocked = {{"a", {WaitReason::memory, "too little"}}}});
  WaitFacts facts = facts_of(id);
  CHECK(explain(facts).reason == WaitReason::memory);
  std::ranges::reverse(facts.pools);
  CHECK(explain(facts).reason == WaitReason::memory);
  report("t", {.max_workers = 1});
  CHECK(explain(facts_of(id)).reason == WaitReason::ready);
}

TEST_CASE_METHOD(JobsBoundary, "A suspect is told how many others may share its host") {
  rig.join("s", "[handlers.a]\n");
  std::string id;
  for (int pushed = 0; pushed < 8; ++pushed) id = push();
  for (int deaths = 0; deaths < 2; ++deaths) {
    REQUIRE(rig.exchange({}, {}, 8).size() == 8);
    rig.release({});
    rig.settle();
  }
  REQUIRE(rig.exchange({}, {}, 8).size() == 4);
  rig.exchange({}, {}, 8);
  report("s", {.max_workers = 9, .workers = {{.running = 4}}});
  WaitFacts facts = facts_of(id);
  CHECK(facts.suspects == 4);
  CHECK(explain(facts).reason == WaitReason::pool_full);
  CHECK_THAT(explain(facts).message, Catch::EndsWith("at most 3 other such jobs"));
  facts.suspects = 1;
  CHECK_THAT(explain(facts).message, Catch::EndsWith("no other such job"));
}

}  // namespace
}  // namespace queue::rig
