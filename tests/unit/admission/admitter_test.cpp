#include "admission/admitter.hpp"

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost, "The larger of the declared and the measured peak is reserved from a job's start") {
  measure(small, 100_MiB);
  host_state.handlers[small].declared = GENERATE(50_MiB, 130_MiB);
  CHECK(fill(small) == (host_state.handlers[small].declared == 50_MiB ? 4 : 3));
}

TEST_CASE_METHOD(SmallHost, "A process that boots has its handler's peak reserved, and its slots counted") {
  measure(large, 300_MiB);
  TrackedProcess& booting = start(large, 1_MiB, 0);
  booting.booting = true;
  booting.boot_slots = 20;
  CHECK(admit({large}) == Admission::no_room);
  CHECK(Admitter(host_state, now).boot_slots(large) == 20);
  CHECK(Admitter(host_state, now).boot_slots(small) == 0);
  CHECK_FALSE(booting.at_rest(now + 1min));
  host_state.untrack(booting);
  CHECK(host_state.unused_boots == 1);
}

TEST_CASE_METHOD(SmallHost, "Declared memory that cannot fit waits, and a measured peak that cannot runs alone") {
  host_state.handlers[small].declared = 401_MiB;
  CHECK(admit({small}) == Admission::too_large);
  measure(large, 900_MiB);
  CHECK(fill(large) == 1);
}

TEST_CASE_METHOD(SmallHost, "Memory that others hold keeps jobs out, and a dip does not lose them their place") {
  host_state.handlers[large].declared = 300_MiB;
  host_state.capacity = 250_MiB;
  CHECK(admit({large}) == Admission::no_room);
  host_state.recent_capacity = host_state.capacity;
  CHECK(admit({large}) == Admission::crowded_out);
  host_state.recent_capacity = host_state.capacity = Bytes{} - 1_MiB;
  CHECK(admit({small}) == Admission::crowded_out);
  host_state.ceiling = host_state.capacity;
  CHECK(fill(small) == 1);
}

TEST_CASE_METHOD(SmallHost, "With unknown memory only the per-worker checks apply") {
  host_state.capacity = host_state.recent_capacity = host_state.ceiling = std::nullopt;
  host_state.worker_memory = 100_MiB;
  host_state.handlers[large].declared = 101_MiB;
  CHECK(admit({large}) == Admission::too_large);
  CHECK(fill(small) == 100);
}

TEST_CASE_METHOD(SmallHost, "Only a measured duration can overrun the end") {
  host_state.stop_at = now + 5s;
  CHECK(admit({small}) == Admission::fits);
  host_state.handlers[small].profile.add_times(1, 3, 0);
  CHECK(admit({small}) == Admission::fits);
  now += 2001ms;
  CHECK(admit({small}) == Admission::too_long);
}

TEST_CASE_METHOD(SmallHost, "A declared size stands in place of the handler's memory and profile") {
  host_state.handlers[large].declared = 500_MiB;
  measure(large, 900_MiB);
  start(large).add_size({300_MiB});
  CHECK(admit({.handler = large, .size = OwnSize{100_MiB}}) == Admission::fits);
  CHECK(admit({.handler = large, .size = OwnSize{100_MiB}, .buffers = 1_MiB}) == Admission::no_room);
  CHECK(admit({.handler = large, .size = OwnSize{401_MiB}}) == Admission::too_large);
}

TEST_CASE_METHOD(SmallHost, "A size that was seen and cannot fit runs alone") {
  measure(small, 1_MiB);
  const Candidate shed{.handler = small, .size = OwnSize{500_MiB, true}};
  REQUIRE(admit(shed) == Admission::fits);
  TrackedProcess& other = start(small);
  CHECK(admit(shed) == Admission::no_room);
  other.add_size({500_MiB, true});
  CHECK(admit({small}) == Admission::no_room);
}

TEST_CASE_METHOD(SmallHost, "A claim is told exactly which sizes are admitted") {
  learn(small, 90_MiB);
  learn(small, 4_MiB, 9);
  fill(small, 3);
  host_state.reservation = {.handler = large, .since = now, .size = OwnSize{300_MiB}};
  const bool urgent = GENERATE(true, false);
  const SizeBounds bounds = admitter().size_bounds(urgent);
  const auto admits = [&](Bytes size) {
    return admit({.handler = small, .urgent = urgent, .size = OwnSize{size}}) == Admission::fits;
  };
  CHECK((bounds.most == 400_MiB && (bounds.free > 100_MiB) == urgent));
  CHECK(admits(bounds.free.value_or(Bytes{})));
  CHECK_FALSE(admits(bounds.free.value_or(Bytes{}) + Bytes{1}));
}

}  // namespace
}  // namespace queue
