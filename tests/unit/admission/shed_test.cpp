#include "admission/shed.hpp"

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost,
                 "Idle processes are shed first, then the job that started last, and the oldest only alone") {
  start(small, 100_MiB);
  start(small, 100_MiB);
  start(small, 100_MiB);
  start(large, 10_MiB, 0);
  CHECK(kills({.available = 16_MiB}).empty());
  CHECK(kills({.available = 10_MiB}) == Kills{{3, KillReason::evicted}});
  CHECK(kills({.available = 1_MiB}) == Kills{{3, KillReason::evicted}, {2, KillReason::shed}});
  CHECK(kills({.available = 100_MiB, .under_pressure = true}) == Kills{{2, KillReason::shed}});
  host_state.processes()[2].kill_reason = KillReason::shed;
  CHECK(kills({.available = 1_MiB, .under_pressure = true}).empty());
}

TEST_CASE_METHOD(SmallHost, "A hog is ended at once when shedding the others cannot save the host") {
  start(large, 390_MiB);
  start(small, 1_MiB);
  CHECK(kills({.available = 20_MiB, .limit = 432_MiB, .fall = 20_MiB}) ==
        Kills{{1, KillReason::shed}, {0, KillReason::exhausted, 432_MiB}});
}

TEST_CASE_METHOD(SmallHost, "Growth towards a known peak is no cause to shed, but a neighbour's is") {
  measure(small, 200_MiB);
  start(small, 190_MiB);
  start(small, 190_MiB);
  CHECK(kills({.available = 52_MiB, .fall = 40_MiB}).empty());
  CHECK(kills({.available = 52_MiB, .fall = 40_MiB, .fall_outside = 40_MiB}) == Kills{{1, KillReason::shed}});
}

TEST_CASE_METHOD(SmallHost, "A small sole job is ended only while the memory is still going") {
  start(small, 1_MiB);
  CHECK(kills({.available = 8_MiB}).empty());
  CHECK(kills({.available = 8_MiB, .fall = 2_MiB, .fall_outside = 2_MiB}) == Kills{{0, KillReason::exhausted}});
}

TEST_CASE_METHOD(SmallHost, "A warm process between two jobs is ended for another handler, and not for its own") {
  measure(small, 300_MiB);
  measure(large, 300_MiB);
  start(small, 300_MiB, 0);
  host_state.reservation = {.handler = large, .since = now};
  CHECK(kills({}) == Kills{{0, KillReason::evicted}});
  host_state.reservation->handler = small;
  CHECK(kills({}).empty());
  now += 1s;
  CHECK(kills({}) == Kills{{0, KillReason::evicted}});
}

TEST_CASE_METHOD(SmallHost, "A warm process is not ended for its own job while that job's payload is on its way") {
  measure(small, 300_MiB);
  start(small, 300_MiB, 0);
  host_state.reservation = {.handler = small, .since = now, .buffers = 32_MiB};
  now += 1s;
  CHECK(kills({}) == Kills{{0, KillReason::evicted}});
  host_state.buffers.promised = 32_MiB;
  CHECK(kills({}).empty());
  now += 10s;
  CHECK(kills({}) == Kills{{0, KillReason::evicted}});
}

TEST_CASE_METHOD(SmallHost, "The job that loses the least work for the memory it frees is shed") {
  start(small, 100_MiB);
  start(small, 200_MiB);
  rest(GENERATE(0ms, 60'000ms));
  const bool has_worked_long = host_state.processes()[1].quiet > 0s;
  start(small, 10_MiB);
  CHECK(kills({.available = 10_MiB}) == Kills{{has_worked_long ? 2U : 1U, KillReason::shed}});
}

TEST_CASE_METHOD(SmallHost, "When jobs outgrow their profile together, enough are shed to leave the rest some room") {
  measure(small, 2_MiB);
  for (int job = 0; job < 16; ++job) start(small, 25_MiB);
  CHECK(kills({.available = 32_MiB, .limit = 432_MiB}).empty());
  CHECK(kills({.available = 32_MiB, .limit = 432_MiB, .leap = 10_MiB}).size() == 5);
  rest(1s);
  CHECK(kills({.available = 12_MiB, .limit = 432_MiB}).size() == 1);
}

TEST_CASE_METHOD(SmallHost, "A job that was shed before is spared for one that was not") {
  start(small, 100_MiB);
  start(small, 100_MiB);
  start(small, 100_MiB).add_size({.bytes = 110_MiB, .is_seen = true});
  CHECK(kills({.available = 10_MiB}) == Kills{{1, KillReason::shed}});
}

TEST_CASE_METHOD(SmallHost, "Jobs that share the only process are shed, not failed, and half as many are tried next") {
  const TrackedProcess& process = start(small, 400_MiB, 8);
  CHECK(kills({.available = 10_MiB}) == Kills{{0, KillReason::shed}});
  CHECK(size_for_next_start(process) == 100_MiB);
}

}  // namespace
}  // namespace queue
