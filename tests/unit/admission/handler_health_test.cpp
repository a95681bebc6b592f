#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost, "A failing handler gets one trial at a time, at most ten seconds after the last") {
  HandlerHealth& health = host_state.handlers[small].health;
  for (int together = 0; together < 8; ++together) health.note_failure(false, false, now);
  CHECK((health.failures == 1 && host_state.may_launch(large, now)));
  for (int trials = 0; trials < 100; ++trials) {
    REQUIRE_FALSE(host_state.may_launch(small, now + 999ms));
    REQUIRE(host_state.may_launch(small, now += 9s));
    TrackedProcess& trial = start(small);
    REQUIRE_FALSE(host_state.may_launch(small, now + 1h));
    health.note_failure(trial.is_trial, false, now);
    host_state.untrack(trial);
  }
  health.note_reload(now);
  CHECK(host_state.may_launch(small, now));
  CHECK((!health.is_stale(now + 1min) && health.is_stale(now + 61s)));
  host_state.max_failures = 1;
  CHECK_FALSE(host_state.may_launch(small, now + 1h));
}

}  // namespace
}  // namespace queue
