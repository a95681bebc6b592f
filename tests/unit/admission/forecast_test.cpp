#include "admission/forecast.hpp"

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost, "An unmeasured handler starts two jobs, and eight within two seconds if they stay small") {
  CHECK(fill(small) == 2);
  now += 1500ms;
  CHECK(fill(small) >= 8);
}

TEST_CASE_METHOD(SmallHost, "An unmeasured handler does not widen while its jobs grow, however small each step is") {
  const std::array processes{&start(small), &start(small)};
  for (Bytes used = 1_MiB; used < 130_MiB; used += 512_KiB) {
    now += 10ms;
    for (TrackedProcess* tracked : processes) note_use(*tracked, used, {}, now);
    REQUIRE(admit({small}) == Admission::no_room);
  }
}

TEST_CASE_METHOD(SmallHost, "An unmeasured handler widens late while its jobs are busy starting") {
  const std::array processes{&start(small, 1_MiB), &start(small, 1_MiB)};
  const auto stir_for = [&](Duration span) {
    for (const Instant end = now + span; now < end;) {
      now += 50ms;
      for (TrackedProcess* tracked : processes) note_steady(*tracked, 50ms, true, now);
    }
  };
  stir_for(4s);
  CHECK(admit({small}) == Admission::no_room);
  stir_for(11s);
  CHECK(fill(small) >= 8);
}

TEST_CASE_METHOD(SmallHost, "A job that was cut short early does not make its handler measured") {
  host_state.handlers[small].profile.memory.add(5_MiB);
  CHECK(fill(small) == 2);
}

TEST_CASE_METHOD(SmallHost, "The guess for one handler leaves room for a measured one") {
  measure(small, 2_MiB);
  fill(large);
  host_state.reservation = {.handler = large, .since = now + 1ms};
  now += 1ms;
  CHECK(fill(small) >= 30);
}

TEST_CASE_METHOD(SmallHost, "An unmeasured handler is tried in what known ones leave, even while one waits for room") {
  host_state.handlers[large].declared = 300_MiB;
  start(large);
  host_state.reservation = {.handler = large, .since = now + 1ms};
  CHECK(fill(small) == 1 + 2);
}

TEST_CASE_METHOD(SmallHost, "No job is expected to pass its memory_limit") {
  host_state.handlers[small].limit = 50_MiB;
  if (GENERATE(true, false)) measure(small, 300_MiB);
  CHECK(fill(small) == 8);
}

TEST_CASE_METHOD(SmallHost, "Jobs that are rarely large share their spare room") {
  for (int round = 0; round < 3; ++round) {
    learn(small, 200_MiB);
    learn(small, 4_MiB, 19);
  }
  const int running = fill(small);
  CHECK((running >= 6 && running <= 12));
  CHECK(admitter().growth_to_come() > 300_MiB);
}

TEST_CASE_METHOD(SmallHost, "Jobs that are often large each get the room for that") {
  for (int round = 0; round < 10; ++round) {
    learn(small, 190_MiB);
    learn(small, 4_MiB);
  }
  CHECK(fill(small) == 2);
}

TEST_CASE_METHOD(SmallHost, "A job that has outgrown the small ones is expected to be a large one") {
  learn(small, 300_MiB);
  learn(small, 4_MiB, 19);
  const TrackedProcess& growing = start(small, 30_MiB);
  CHECK(Forecast(host_state, now).of(growing).usual == 300_MiB);
}

TEST_CASE_METHOD(SmallHost, "A job counts as small once it has stayed so for far longer than large ones have") {
  learn(small, 300_MiB, 5, 1s);
  const bool has_had_small_jobs = GENERATE(true, false);
  if (has_had_small_jobs) learn(small, 4_MiB, 5);
  start(small, 4_MiB);
  rest(2s);
  CHECK(admit({small}) == Admission::no_room);
  rest(1s);
  CHECK(admit({small}) == (has_had_small_jobs ? Admission::fits : Admission::no_room));
}

TEST_CASE_METHOD(SmallHost, "A few jobs that are killed for memory change what is expected, and one does not") {
  learn(small, 4_MiB, 64);
  const KillReason reason = GENERATE(KillReason::shed, KillReason::oom_killed);
  const auto cut_short = [&] {
    learn_from_cut_short(host_state.handlers[small], {.jobs = 1, .peak = 80_MiB, .kill_reason = reason});
  };
  cut_short();
  CHECK(admitter().expected(small) == 4_MiB);
  cut_short();
  cut_short();
  CHECK(admitter().expected(small) == 100_MiB);
  learn(small, 4_MiB, 3);
  CHECK(admitter().expected(small) == 4_MiB);
}

TEST_CASE_METHOD(SmallHost, "A job that was ended for its size does not make its handler run alone") {
  host_state.worker_memory = 100_MiB;
  if (GENERATE(true, false)) learn(small, 4_MiB);
  const auto reason = GENERATE(KillReason::exhausted, KillReason::over_limit, KillReason::oom_killed_alone);
  learn_from_cut_short(host_state.handlers[small], {.jobs = 1, .peak = 410_MiB, .kill_reason = reason});
  CHECK(fill(small) >= 4);
}

}  // namespace
}  // namespace queue
