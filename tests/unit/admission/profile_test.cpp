#include "admission/profile.hpp"

#include "admission/measured_sizing.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("An outlier fades after twenty jobs, even if the profile is stored after each") {
  Profile profile;
  profile.memory.add(500_MiB);
  for (int job = 0; job < FadingPeak::lifetime; ++job) {
    REQUIRE(profile.memory.peak == 500_MiB);
    profile.memory.add(job == 3 ? 60_MiB : 50_MiB);
    profile = parse_profile(profile_json(profile));
  }
  CHECK(profile.memory.peak == 60_MiB);
}

TEST_CASE("A rare large handler does not size the pool for all") {
  Config config;
  config.handlers["rare"];
  config.handlers["usual"];
  const ByName<Profile> profiles{{"rare", {.jobs = 10, .memory = {2000_MiB}}},
                                 {"usual", {.jobs = 990, .memory = {100_MiB}}}};
  CHECK(with_measurements({}, config, profiles).measured_worker_memory == 123_MiB);
}

TEST_CASE("A stored profile keeps its recent sizes in their order") {
  Profile profile{.base = 7_MiB};
  for (int job = 1; job <= 100; ++job) profile.sizes.add({1_MiB * job, 1ms * job});
  const Profile stored = parse_profile(stored_profile_json(profile));
  CHECK(stored.usual() == profile.usual());
  CHECK((stored.sizes.at_age(0).size == 100_MiB && stored.sizes.at_age(63).size == 37_MiB));
  CHECK(stored.sizes.at_age(63).pause == 100ms);
}

TEST_CASE("The pool is sized by a handler's usual job, or by what its pushes declare") {
  Config config;
  config.handlers["job"];
  Profile profile{.jobs = 20, .memory = {390_MiB}};
  const auto sized = [&] { return with_measurements({}, config, {{"job", profile}}).measured_worker_memory; };
  for (int job = 0; job < 20; ++job) profile.sizes.add({job == 0 ? 390_MiB : 10_MiB});
  CHECK(sized() == 29_MiB + worker_itself);
  profile = {.jobs = 20};
  profile.add_declared(50_MiB);
  CHECK(sized() == 50_MiB + worker_itself);
}

}  // namespace
}  // namespace queue
