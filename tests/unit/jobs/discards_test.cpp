// The jobs that tell a framework of a cancel; see frameworks/lua/discards.lua.
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

struct Discarding : FleetOfOne {
  Discarding() {
    join("s",
         "[groups.api]\nconcurrency_limit = 1\nrate_limit = '1/1h'\ncost_budget = 5\n"
         "[handlers.a]\nconcurrency_group = 'api'\ncost_units = 5\n[handlers.b]\n");
    want_discards("a", true);
  }

  Strings waiting() {
    Strings ids;
    for (const std::string& listed : listed_jobs()) {
      if (listed.starts_with("waiting ")) ids.push_back(listed.substr(listed.find(' ') + 1));
    }
    return ids;
  }

  /// Returns how many jobs each call cancelled.
  std::vector<int> cancel_all(const std::string& state) {
    std::vector<int> counts;
    Strings reply;
    do {
      JsonObject filter;
      filter.add("state", state);
      if (!reply.empty()) filter.add("cursor", reply.at(0)).add("before", reply.at(1));
      reply = command("cancel_all", {filter.text()});
      counts.push_back(std::stoi(reply.at(2)));
    } while (!reply.at(0).empty());
    return counts;
  }
};

TEST_CASE_METHOD(Discarding, "A framework's job that is cancelled outside its worker leaves one discard",
                 "[discards]") {
  const std::string payload(GENERATE(10U, 5000U), 'p');
  Push push{.queue = "mail", .group = "tenant", .cost = 3, .tokens = 7, .payload = payload};
  std::string id;
  SECTION("waiting") { command("cancel", {id = push_of_class("Mail", push)}); }
  SECTION("delayed") {
    push.delay = 5000;
    command("cancel", {id = push_of_class("Mail", push)});
  }
  SECTION("expired") {
    push.expires = 10;
    id = push_of_class("Mail", push);
    pass(20);
  }
  SECTION("dead") {
    id = push_of_class("Mail", push);
    end({take().at(0), "dead"});
    command("cancel", {id});
  }
  SECTION("claimed, and never begun") {
    id = push_of_class("Mail", push);
    command("cancel", {take().at(0)});
    CHECK(waiting().empty());
    end({id, "unstarted"});
  }
  SECTION("with no pool") {
    leave("s", "left");
    command("cancel", {id = push_of_class("Mail", push)});
  }
  CHECK(job(id)["state"].text() == "cancelled");
  CHECK(call("inspect", {id}).at(1) == payload);
  REQUIRE(waiting().size() == 1);
  const Strings discard = call("inspect", {waiting()[0]});
  const JobView view = parse_job_view(discard.at(0));
  CHECK(discard.at(1) == payload);
  CHECK((view.discard && view.job_class == "Mail" && view.handler == "a" && view.queue == "mail"));
  CHECK((!view.group && view.cost == 0 && view.tokens == 0));

  command("cancel", {view.id});
  CHECK(waiting().empty());
}

TEST_CASE_METHOD(Discarding, "A tenant's removal leaves no payload in a discard", "[discards]") {
  const std::string payload(GENERATE(10U, 5000U), 'p');
  const auto cancel_for = [&](const std::string& group) {
    command("cancel", {push_of_class("Mail", {.group = group, .payload = payload})});
  };
  cancel_for("gone");
  const std::string id = waiting().at(0);
  bool has_record = false;
  SECTION("waiting") {}
  SECTION("running") { take(); }
  SECTION("dead") {
    end({take().at(0), "dead"});
    CHECK(call("inspect", {id}).at(1) == payload);
  }
  SECTION("cancelled") {
    command("cancel", {id});
    has_record = true;
  }
  SECTION("succeeded") {
    end({take().at(0), "succeeded"});
    has_record = true;
  }
  cancel_for("gone too");
  std::string cursor;
  do {
    cursor = command("remove_group", {"gone", "erase", cursor}).at(0);
  } while (!cursor.empty());
  if (has_record) {
    CHECK(call("inspect", {id}).at(1).empty());
  } else {
    CHECK(try_call("inspect", {id}).parts.empty());
  }
  CHECK(redis({"HEXISTS", "{queue}:blobs", id}) == Strings{"0"});
  REQUIRE(waiting().size() == 1);
  CHECK(redis({"ZRANGE", "{queue}:discards", "0", "-1"}) == Strings{"gone too\t" + waiting()[0]});
}

TEST_CASE_METHOD(Discarding, "Nothing else leaves a discard", "[discards]") {
  SECTION("a job without a class") { command("cancel", {push({})}); }
  SECTION("another handler") { command("cancel", {push_of_class("Mail", {.handler = "b"})}); }
  SECTION("a handler that no longer wants them") {
    want_discards("a", false);
    command("cancel", {push_of_class("Mail", {})});
  }
  SECTION("a purge") { command("purge_job", {push_of_class("Mail", {})}); }
  SECTION("a purge of a dead job") {
    const std::string id = push_of_class("Mail", {});
    end({take().at(0), "dead"});
    command("purge_job", {id});
  }
  SECTION("a purge of a claimed job") {
    const std::string id = push_of_class("Mail", {});
    command("purge_job", {take().at(0)});
    end({id, "unstarted"});
  }
  SECTION("a cancel of a job that its worker has begun") {
    const std::string id = push_of_class("Mail", {});
    command("cancel", {take().at(0)});
    end({id, "interrupted"});
  }
  CHECK(waiting().empty());
}

TEST_CASE_METHOD(Discarding, "A discard neither waits for its handler's provider nor uses it", "[discards]") {
  const auto discard = [&] {
    command("cancel", {push_of_class("Mail", {.delay = 1000})});
    const Strings taken = take();
    REQUIRE(taken.size() == 1);
    CHECK(job(taken[0])["discard"].truth());
  };
  discard();
  const std::string id = push_of_class("Mail", {});
  CHECK(take() == Strings{id});
  discard();
}

TEST_CASE_METHOD(Discarding, "A cancel of many copies few payloads a call, and spares its own discards", "[discards]") {
  const std::string state = GENERATE("waiting", "delayed");
  constexpr int jobs = 60;
  for (int i = 0; i < jobs; ++i) {
    push_of_class("Mail", {.group = "t" + std::to_string(i % 3),
                           .delay = state == "delayed" ? 5000 : 0,
                           .payload = std::string(256 << 10, 'p')});
  }
  int cancelled = 0;
  for (const int count : cancel_all(state)) {
    CHECK(count <= 8);
    cancelled += count;
  }
  CHECK(cancelled == jobs);
  const Strings ids = waiting();
  CHECK(ids.size() == jobs);
  for (const std::string& id : ids) CHECK(job(id)["discard"].truth());
}

}  // namespace
}  // namespace queue::rig
