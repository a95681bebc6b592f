#include "admission/admitter.hpp"
#include "admission/shared_memory.hpp"
#include "admission/shed.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("After shedding for pressure a job starts only in place of one that has ended, whatever memory is free") {
  const SharedMemory shared_memory;
  const auto host_state = shared_memory.lock();
  const Instant now = Instant{} + 1h;
  host_state->capacity = host_state->recent_capacity = host_state->ceiling = 400_MiB;
  host_state->handlers.at(0).profile = {.jobs = 5, .memory = {10_MiB}};
  const bool urgent = GENERATE(false, true);
  const auto admission = [&] { return Admitter(*host_state, now).admit({.handler = 0, .urgent = urgent}); };
  host_state->track(1, 0, now)->jobs = 1;
  TrackedProcess& second = *host_state->track(2, 0, now);
  second.jobs = 1;
  REQUIRE(admission() == Admission::fits);

  host_state->max_busy = 2;
  CHECK(admission() == Admission::no_room);
  host_state->untrack(second);
  CHECK(admission() == Admission::fits);
}

TEST_CASE("Pressure counts when it has stayed high for three seconds") {
  PressureWatch watch;
  Instant now;
  Duration stalled{};
  std::string seen;
  for (const int ms : {900, 900, 900, 100, 400, 400, 400, 400, 0}) {
    seen += watch.is_high(stalled += 1ms * ms, now += 1s) ? '!' : '.';
  }
  CHECK(seen == "......!..");
}

}  // namespace
}  // namespace queue
