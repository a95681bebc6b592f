#include "fleet/membership_machine.hpp"

#include "tests/unit/catch.hpp"
#include "tests/unit/recorder.hpp"

namespace queue {
namespace {

struct Member : Recorder, MembershipMachine::Actions, MembershipMachine::Listener {
  Member() { machine.set_listener(*this); }

  void join(JoinRequest request) override { note("join " + request.digest + (request.publishes ? " publishing" : "")); }
  void put_policy(const std::vector<std::string>& piece) override { note("put " + piece.front()); }
  void beat() override { note("beat"); }
  void release(const ReleaseRequest& request) override {
    note("release " + std::string(name_of(request.kind)) + request.cursor);
  }
  void remove_neighbour(const std::string& supervisor) override { note("remove " + supervisor); }
  void leave() override { note("leave"); }
  void subscribe() override { note("subscribe"); }
  void publish_lease(Instant ends) override { lease_ends = ends; }
  void move_runs() override { note("move"); }
  Neighbours::Findings look_at_neighbours() override { return std::exchange(neighbours, {}); }
  Duration retry_pause(int) override { return 50ms; }
  [[nodiscard]] std::string store_name() const override { return "store"; }
  void write_log(log::Level, std::string_view message, log::Fields) override { logged.emplace_back(message); }

  void on_published(const std::string&, Instant) override { note("published"); }
  void on_recovered(Instant) override { note("recovered"); }
  void on_work_possible(Instant) override { note("work"); }
  void on_cancel(const std::string& job) override { note("cancel " + job); }
  void on_restart() override { note("restart"); }
  void on_holders(const std::vector<int>&, Instant) override {}
  void on_store_failed(const StoreError&, Duration, Instant) override { note("failed"); }
  [[nodiscard]] LiveWorkers live_workers() const override { return workers; }

  void pass(Duration span) { machine.on_time(now += span); }
  void fail() { machine.on_call_failed({StoreFault::unreachable, "silence"}, now); }
  void answer_beat() { machine.on_beat({.next_ms = 1h}, now); }
  void settle() {
    machine.publish({"a"}, now);
    machine.on_joined({JoinStatus::joined}, now);
    machine.on_subscribed(now);
    answer_beat();
    pass(1ms);
    answer_beat();
    actions();
  }

  MembershipMachine machine{*this, 10s};
  Instant lease_ends;
  LiveWorkers workers{{1, 2}, 3};
  Neighbours::Findings neighbours;
  std::vector<std::string> logged;
};

TEST_CASE_METHOD(Member, "A policy that the store lacks is uploaded, and is in force only after the next join") {
  machine.publish({"a", {{"1"}, {"2"}}}, now);
  machine.on_joined({JoinStatus::missing}, now);
  machine.on_policy_put(now);
  machine.on_policy_put(now);
  CHECK(actions() == "join a publishing; put 1; put 2; join a publishing");
  machine.on_joined({JoinStatus::joined}, now);
  CHECK(actions() == "subscribe; published; beat");
}

TEST_CASE_METHOD(Member, "The reply to an older policy's join does not put a newer one in force") {
  machine.publish({"a"}, now);
  machine.publish({"b"}, now);
  machine.on_joined({JoinStatus::joined}, now);
  CHECK(actions() == "join a publishing; subscribe; join b publishing");
  machine.on_joined({JoinStatus::updated}, now);
  CHECK(actions() == "published; beat");
}

TEST_CASE_METHOD(Member, "A lease counts from when its heartbeat was sent") {
  settle();
  pass(2s);
  const Instant sent = now;
  pass(1s);
  answer_beat();
  CHECK(actions() == "beat");
  CHECK(lease_ends == sent + 10s);
}

TEST_CASE_METHOD(Member, "After a lost lease it joins again, and the workers verify their jobs") {
  settle();
  const Instant before = lease_ends;
  pass(2s);
  machine.on_beat({.lost = true}, now);
  CHECK(lease_ends == before);
  machine.on_joined({JoinStatus::joined}, now);
  answer_beat();
  CHECK(actions() == "beat; join a; recovered; beat; release interrupted");
}

TEST_CASE_METHOD(Member, "A subscription that is made a second time casts doubt on the store") {
  settle();
  machine.on_subscribed(now);
  pass(1ms);
  machine.on_joined({JoinStatus::updated}, now);
  CHECK(actions() == "work; join a; recovered; beat");
}

TEST_CASE_METHOD(Member, "An outage is logged once, and is over only when every owed call has got through") {
  settle();
  pass(2s);
  fail();
  machine.release(OutcomeKind::died, now);
  CHECK(actions() == "beat; failed");
  pass(50ms);
  fail();
  pass(50ms);
  machine.on_joined({JoinStatus::updated}, now);
  answer_beat();
  CHECK(actions() == "join a; failed; join a; recovered; beat; release died");
  CHECK_FALSE(machine.store_answers());
  machine.on_released("", now);
  CHECK(machine.is_settled());
  CHECK(logged == std::vector<std::string>{"the store does not answer; trying again", "the store answers"});
}

TEST_CASE_METHOD(Member, "A release starts again when another worker goes during it") {
  settle();
  machine.release(OutcomeKind::interrupted, now);
  machine.on_released("@7", now);
  workers.alive.pop_back();
  machine.release(OutcomeKind::died, now);
  machine.on_released("", now);
  CHECK_FALSE(machine.is_settled());
  machine.on_released("", now);
  CHECK(actions() == "release interrupted; release interrupted@7; release died; work");
}

TEST_CASE_METHOD(Member, "Each dead neighbour is removed, also one that is found during the call for another") {
  settle();
  neighbours.dead = {"x"};
  pass(500ms);
  neighbours.dead = {"y"};
  pass(500ms);
  machine.on_neighbour_removed(now);
  machine.on_neighbour_removed(now);
  CHECK(actions() == "remove x; work; remove y; work");
}

TEST_CASE_METHOD(Member, "Hints are passed on, or bring the next heartbeat forward") {
  settle();
  for (const char* hint : {"wake", "move", "novelty 1", "due 4503599627370496", "due 30"})
    machine.on_hint(parse_hint(hint, "me"), now);
  pass(29ms);
  CHECK(actions() == "work; move");
  pass(1ms);
  answer_beat();
  machine.on_hint(parse_hint("cancel j1", "me"), now);
  pass(100ms);
  machine.on_beat({.cancelled = {"j1"}}, now);
  CHECK(actions() == "beat; cancel j1; beat; cancel j1");
}

TEST_CASE_METHOD(Member, "A wake hint for another pool counts only if that pool does not serve it in time") {
  settle();
  const auto hear = [&](const char* hint) { machine.on_hint(parse_hint(hint, "me"), now); };
  hear("wake other");
  pass(49ms);
  hear("served");
  pass(100ms);
  CHECK(actions().empty());
  hear("wake other");
  pass(50ms);
  hear("wake me");
  CHECK(actions() == "work; work");
}

TEST_CASE_METHOD(Member, "Leaving is tried twice, and no reply starts another call") {
  settle();
  machine.leave();
  machine.on_beat({.lost = true}, now);
  machine.on_leave_failed();
  pass(1min);
  CHECK_FALSE(machine.has_left());
  machine.on_leave_failed();
  CHECK(machine.has_left());
  CHECK(actions() == "beat; leave; leave");
}

TEST_CASE_METHOD(Member, "A supervisor whose first join is under way ends the lease that it may get") {
  machine.publish({"a"}, now);
  machine.leave();
  machine.on_joined({JoinStatus::joined}, now);
  CHECK(actions() == "join a publishing; beat; leave");
  CHECK_FALSE(machine.has_left());
}

TEST_CASE_METHOD(Member, "A supervisor that never joined leaves without a call") {
  machine.leave();
  CHECK(machine.has_left());
  CHECK(actions().empty());
}

}  // namespace
}  // namespace queue
