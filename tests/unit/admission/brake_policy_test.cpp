#include "admission/brake_policy.hpp"

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("Jobs are stopped before the margin is reached, but not again for a shortage that stays as it is") {
  CHECK_FALSE(decide_brake({.available = 40_MiB, .leap = 10_MiB, .at_look = 300_MiB, .margin = 16_MiB}));
  CHECK(decide_brake({.available = 30_MiB, .leap = 10_MiB, .at_look = 300_MiB, .margin = 16_MiB}));
  CHECK_FALSE(decide_brake({.available = 10_MiB, .at_look = 10_MiB, .margin = 16_MiB}));
  CHECK(decide_brake({.available = 8_MiB, .at_look = 10_MiB, .margin = 16_MiB}));
}

TEST_CASE("A leap is remembered while memory goes on falling, and soon forgotten after") {
  CHECK(leap_after(10_MiB, 64_MiB) == 64_MiB);
  CHECK(leap_after(64_MiB, 2_MiB) == 62_MiB);
  CHECK(leap_after(64_MiB, Bytes{} - 100_MiB) == 32_MiB);
}

TEST_CASE("What the workers have taken for payloads is no leap, whichever reading showed it") {
  CHECK(leap_after({}, 32_MiB, 30_MiB) == 2_MiB);
  CHECK(leap_after(32_MiB, 1_MiB, 30_MiB) == 1_MiB);
  CHECK(leap_after({}, {}, 30_MiB) == Bytes{});
}

TEST_CASE("The watch is the closer the less is free, takes little CPU, and is off on a roomy host") {
  CHECK_FALSE(time_to_next_reading(16_GiB, 2, 0us));
  CHECK(time_to_next_reading(1_GiB, 2, 0us) == 62'500us);
  CHECK(time_to_next_reading(1_MiB, 2, 0us) == 1ms);
  CHECK(time_to_next_reading(1_MiB, 2, 200us) == 3ms);
}

}  // namespace
}  // namespace queue
