#include "worker/worker_machine.hpp"

#include "tests/unit/catch.hpp"
#include "tests/unit/recorder.hpp"

namespace queue {
namespace {

/// A worker with one slot, whose first claim is under way.
struct ClaimingWorker : Recorder, WorkerMachine::Actions, SessionMachine::Actions {
  ClaimingWorker() {
    machine.on_setup("pool", 1, 10s);
    answer_recover();
    actions();
  }

  void send(const WorkerMessage& message) override {
    note(message.claimed ? boost::describe::enum_to_string(message.claimed->state, "") : "pong");
  }
  [[nodiscard]] int running() const override { return static_cast<int>(jobs.size()); }
  [[nodiscard]] std::vector<std::string> running_ids() const override { return jobs; }
  [[nodiscard]] bool is_booting() const override { return false; }
  [[nodiscard]] bool has_processes() const override { return !jobs.empty(); }
  [[nodiscard]] std::optional<int> free_slots(const std::string&) const override { return 1 - running(); }
  [[nodiscard]] SlotKinds full_slots() const override { return {}; }
  bool start(Job& job, Instant) override {
    note("start " + jobs.emplace_back(job.id));
    return true;
  }
  void flush(bool) override {}
  void stop_job(const std::string& id, Stop) override { note("stop " + id); }
  void stop_all(Stop why, Duration) override { note(why == Stop::orphaned ? "stop orphans" : "stop all"); }
  void stop_limited(Duration) override { note("stop limited"); }
  void expect_shutdown() override {}
  void retire_all() override {}
  [[nodiscard]] bool can_take_jobs() const override { return jobs.empty(); }
  [[nodiscard]] bool has_free_slot() const override { return jobs.empty(); }
  void stop_taking_ahead() override {}
  ClaimRequest compose_claim() override { return {}; }
  Claimer::Result take_answer(const ClaimAnswer&, const std::vector<Job>&) override { return {}; }

  void exchange(ExchangeRequest request, std::span<const JobOutcome> ended) override {
    last_call = {request.supervisor, request.worker, request.number, request.confirmed};
    for (const auto& [id, outcome] : ended) note(id + " " + std::string(name_of(outcome.kind)));
    if (request.claim) note("claim");
  }
  void recover(const RecoverRequest& request, std::vector<std::string> held) override {
    last_call = {request.supervisor, request.worker, request.number, request.confirmed};
    std::string text = "recover" + request.cursor;
    for (const std::string& id : held) text += " " + id;
    note(text);
  }
  Duration retry_pause(int) override { return 50ms; }
  [[nodiscard]] Instant lease_renewed_at() const override { return lease_ends - 10s; }
  void write_log(log::Level, std::string_view, log::Fields) override { note("log"); }

  void pass(Duration span = 0s) { machine.advance(lease_ends, now += span); }
  void order(OrderKind kind, const std::string& subject = "") {
    machine.on_order({kind, subject});
    pass();
  }
  void answer(const std::vector<std::string>& ids = {}) {
    std::vector<Job> claimed;
    for (const std::string& id : ids)
      claimed.push_back({.id = id, .batch = std::make_shared<Batch>(Batch{.claimed = now})});
    session.on_exchanged({}, claimed);
    pass();
  }
  void answer_recover(const RecoverReply& reply = {}) {
    session.on_recovered(reply, now);
    pass();
  }
  void fail_call() { session.on_call_failed({StoreFault::unreachable, "silence"}, now); }
  void end_job(const Outcome& outcome = {}) {
    machine.on_outcome(std::exchange(jobs, {}).at(0), outcome);
    pass();
  }

  SessionMachine session{*this};
  WorkerMachine machine{*this, session};
  std::vector<std::string> jobs;
  Instant lease_ends = now + 10s;
  WorkerCall last_call;
};

TEST_CASE_METHOD(ClaimingWorker, "An idle worker has no timer, and claims only when it is woken") {
  answer();
  order(OrderKind::ping);
  CHECK(actions() == "idle; pong");
  CHECK(machine.next_deadline() == Instant::max());
  order(OrderKind::wake);
  CHECK(actions() == "claim");
}

TEST_CASE_METHOD(ClaimingWorker, "An idle worker claims after a reload, as its last claim named the old policy") {
  answer();
  machine.on_setup("pool", 1, 10s);
  pass();
  CHECK(actions() == "idle; claim");
}

TEST_CASE_METHOD(ClaimingWorker, "A wake-up during a claim gets a claim of its own") {
  order(OrderKind::wake);
  answer();
  answer();
  CHECK(actions() == "claim; busy; idle");
}

TEST_CASE_METHOD(ClaimingWorker, "A wake-up is answered even if the answer is the same as the last") {
  answer({"a"});
  machine.on_order({OrderKind::wake});
  end_job();
  answer({"b"});
  CHECK(actions() == "start a; busy; a succeeded; claim; start b; busy");
}

TEST_CASE_METHOD(ClaimingWorker, "From job to job a worker makes one call and says nothing to its supervisor") {
  answer({"a"});
  end_job();
  answer({"b"});
  CHECK(actions() == "start a; busy; a succeeded; claim; start b");
}

TEST_CASE_METHOD(ClaimingWorker, "Jobs that were taken ahead go back") {
  answer({"a", "b"});
  actions();
  SECTION("when they have waited too long") {
    CHECK(machine.next_deadline() == now + longest_hold);
    pass(longest_hold);
  }
  SECTION("at a drain") { order(OrderKind::drain); }
  SECTION("at a reload") {
    machine.on_setup("pool", 1, 10s);
    pass();
  }
  SECTION("when they are cancelled") {
    machine.on_order({OrderKind::cancel, "b"});
    CHECK(actions() == "stop b");
    pass();
  }
  CHECK(actions() == "b unstarted");
}

TEST_CASE_METHOD(ClaimingWorker, "The jobs of a claim that was sent before a pause do not start") {
  machine.on_outcome("a", {.kind = OutcomeKind::later, .pause = true});
  answer({"b"});
  answer({"c"});
  CHECK(actions() == "a later; b unstarted; claim; busy; start c");
}

TEST_CASE_METHOD(ClaimingWorker, "The jobs of a claim that was sent before a reload do not start") {
  machine.on_setup("s", 1, 10s);
  answer({"a"});
  answer({"b"});
  CHECK(actions() == "a unstarted; claim; busy; start b");
}

TEST_CASE_METHOD(ClaimingWorker, "Limited jobs are ended a margin before the lease's end, unless it is renewed") {
  answer({"a"});
  actions();
  CHECK(machine.next_deadline() == lease_ends - 2s);
  lease_ends += 5s;
  pass(8s);
  CHECK(actions().empty());
  CHECK(machine.next_deadline() == lease_ends - 2s);
  pass(5s);
  CHECK(actions() == "stop limited");
}

TEST_CASE_METHOD(ClaimingWorker, "A lease that lapsed unseen is not trusted for earlier claims") {
  SECTION("a running job is ended") {
    answer({"a"});
    lease_ends += 1min;
    pass(11s);
    CHECK(actions() == "start a; busy; stop limited");
  }
  SECTION("a late reply starts nothing") {
    lease_ends += 1min;
    now += 11s;
    answer({"a"});
    answer({"b"});
    CHECK(actions() == "a unstarted; claim; busy; start b");
  }
}

TEST_CASE_METHOD(ClaimingWorker, "An outcome is kept through a failed call, and sent again after recovering") {
  answer({"a"});
  end_job();
  const WorkerCall failed = last_call;
  fail_call();
  actions();
  pass(50ms);
  CHECK(last_call.confirmed == failed.confirmed);
  answer_recover({.cursor = "@3"});
  answer_recover();
  CHECK(actions() == "recover a; recover@3 a; a succeeded; claim");
  CHECK(last_call.confirmed == failed.number + 2);
}

TEST_CASE_METHOD(ClaimingWorker, "A verify during a call waits for the reply, and covers its jobs") {
  order(OrderKind::verify);
  CHECK(actions().empty());
  answer({"a"});
  answer_recover({.taken = {"a"}});
  CHECK(actions() == "recover a; start a; busy; stop a");
}

TEST_CASE_METHOD(ClaimingWorker, "A job that ends without an outcome frees its slot for a claim") {
  answer({"a"});
  jobs.clear();
  pass();
  CHECK(actions() == "start a; busy; claim");
}

TEST_CASE_METHOD(ClaimingWorker, "A claim waits until all outcomes fit into its call") {
  answer();
  machine.on_outcome("a", {.text = std::string(3 << 20, 'x')});
  machine.on_outcome("b", {});
  pass();
  CHECK(actions() == "idle; a succeeded");
  answer();
  CHECK(actions() == "b succeeded; claim");
}

TEST_CASE_METHOD(ClaimingWorker, "A worker logs an outage only if its supervisor does not share it, and once") {
  fail_call();
  pass(50ms);
  fail_call();
  CHECK(actions() == "recover");
  lease_ends = now + 10s;
  for (int tries = 0; tries < 2; ++tries) {
    pass(50ms);
    fail_call();
  }
  CHECK(actions() == "recover; log; recover");
}

TEST_CASE_METHOD(ClaimingWorker, "A draining worker ends only when its claim is answered and the jobs are back") {
  order(OrderKind::drain);
  CHECK_FALSE(machine.is_done());
  answer({"a"});
  CHECK_FALSE(machine.is_done());
  answer();
  CHECK(machine.is_done());
  CHECK(actions() == "a unstarted; busy");
}

TEST_CASE_METHOD(ClaimingWorker, "An orphan ends its jobs, and gives a silent store one second") {
  answer({"a"});
  machine.on_orphaned(now);
  end_job({OutcomeKind::interrupted});
  CHECK(actions() == "start a; busy; stop orphans; a interrupted");
  pass(999ms);
  CHECK_FALSE(machine.is_done());
  pass(1ms);
  CHECK(machine.is_done());
}

}  // namespace
}  // namespace queue
