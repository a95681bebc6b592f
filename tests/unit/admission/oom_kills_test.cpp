#include "admission/oom_kills.hpp"

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost, "A death is the kernel's doing only if the counter has a kill that is not explained") {
  host_state.oom_kills_explained = 3;
  const TrackedProcess& dead = start(small, 100_MiB);
  CHECK(decide_cause_of_death(host_state, dead, {true, 3}, now) == KillReason::none);
  CHECK(decide_cause_of_death(host_state, dead, {true, 4}, now) == KillReason::oom_killed_alone);
}

TEST_CASE_METHOD(SmallHost, "A job that the kernel killed was not alone if another ran a moment before") {
  TrackedProcess& dead = start(small, 100_MiB);
  SECTION("another runs") { start(large); }
  SECTION("another shares its process") { dead.jobs = 2; }
  SECTION("another was killed first") { host_state.last_job_end = now += 1s; }
  CHECK(decide_cause_of_death(host_state, dead, {true, 1}, now) == KillReason::oom_killed);
}

TEST_CASE_METHOD(SmallHost, "A job that fails after a kill has lost a child only if it was the largest") {
  const TrackedProcess& larger = start(small, 200_MiB);
  const TrackedProcess& smaller = start(small, 100_MiB);
  CHECK(decide_cause_of_death(host_state, larger, {false, 1}, now) == KillReason::oom_killed);
  CHECK(decide_cause_of_death(host_state, smaller, {false, 1}, now) == KillReason::none);
}

TEST_CASE_METHOD(SmallHost, "Where memory is unknown, a job's second kill is its own failure") {
  host_state.capacity.reset();
  start(small);
  TrackedProcess& dead = start(small, 100_MiB);
  CHECK(decide_cause_of_death(host_state, dead, {true, 1}, now) == KillReason::oom_killed);
  dead.add_size({100_MiB, true});
  CHECK(decide_cause_of_death(host_state, dead, {true, 1}, now) == KillReason::oom_killed_alone);
}

TEST_CASE("Kills that no job has died of expire after a while, or as soon as no job runs") {
  OomKillExpiry expiry;
  Instant now;
  CHECK(expiry.expired(2, false, now) == 2);
  CHECK(expiry.expired(3, true, now += 1s) == 2);
  CHECK(expiry.expired(4, true, now += 4s) == 2);
  CHECK(expiry.expired(4, true, now += 2s) == 3);
}

}  // namespace
}  // namespace queue
