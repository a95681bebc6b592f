// The state `failed`, in which a job ends whose failure its framework has handled.
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

struct Handled : FleetOfOne {
  std::string fail(const Push& push) {
    std::string id = this->push(push);
    REQUIRE(take() == Strings{id});
    end({.id = id, .kind = "failed", .delay = 5, .result = "Boom: no luck", .handled = true});
    return id;
  }

  JsonView counts() { return JsonView::parse(call("status").at(0))["jobs"]; }
};

TEST_CASE_METHOD(Handled, "A failure that a framework has handled is the job's last", "[failed]") {
  join("s", "[handlers.a]\non_dead = 'b'\n[handlers.b]\n");
  const std::string id = fail({.unique = "u", .order = "o"});
  pass(100);
  CHECK(listed_jobs() == Strings{"failed " + id});
  const JsonView view = job(id);
  CHECK(view["error"].text() == "Boom: no luck");
  CHECK(view["attempts"].integer() == 1);
  REQUIRE(view["history"].elements().size() == 1);
  CHECK(view["history"].elements()[0]["outcome"].text() == "failed");
  CHECK_THAT(why(id), Catch::StartsWith("- | not waiting: it has failed") && Catch::Contains("Boom: no luck"));
  CHECK_THAT(try_call("retry", {"c", "1", id}).error.value_or(""), Catch::Contains("its framework has it"));
  CHECK_THAT(try_call("cancel", {"c", "2", id}).error.value_or(""), Catch::Contains("has already ended"));

  const std::string next = push({.unique = "u", .order = "o"});
  CHECK(next != id);
  CHECK(take() == Strings{next});
}

TEST_CASE_METHOD(Handled, "A failed job is kept as a succeeded one is, and stays counted", "[failed]") {
  const std::string keep = GENERATE("0s", "2s");
  join("s", "[retention]\nsucceeded = '" + keep + "'\n[handlers.a]\n");
  const std::string purged = fail({.payload = std::string(2000, 'x')});
  const std::string expired = fail({.payload = std::string(2000, 'y')});
  if (keep != "0s") {
    command("purge_job", {purged});
    CHECK(listed_jobs() == Strings{"failed " + expired});
    pass(3000);
  }
  CHECK(listed_jobs().empty());
  CHECK(redis({"EXISTS", "{queue}:blobs", "{queue}:jobs", "{queue}:ended", "{queue}:records:failed"}) == Strings{"0"});
  CHECK(counts()["failed"].integer() == 2);
  CHECK(counts()["dead"].integer() == 0);
}

}  // namespace
}  // namespace queue::rig
