#include "admission/buffer_room.hpp"

#include "admission/admitter.hpp"
#include "admission/shared_memory.hpp"
#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

struct BufferBench {
  SharedMemory shared_memory;
  HostState& host_state = *shared_memory.lock();
  Instant now = Instant{} + 1h;
};

TEST_CASE("Claims that are under way share the room for payloads") {
  CHECK(payload_allowance({}, 1_GiB) == 16_MiB);
  CHECK(payload_allowance({.promised = 32_MiB}, 50_MiB) == 9_MiB);
  CHECK(payload_allowance({.promised = 64_MiB}, 50_MiB) == Bytes{});
}

TEST_CASE_METHOD(BufferBench, "A buffer takes room until the supervisor has measured it") {
  host_state.capacity = 100_MiB;
  host_state.buffers = {.filled = 50_MiB, .measured = 20_MiB};
  CHECK(Admitter(host_state, now).room() == 70_MiB);
}

TEST_CASE("A job is expected to have a result like its handler's last large one, which soon fades") {
  HandlerState handler_state{.profile = {.jobs = 5}, .large_result = {16_MiB, 5}};
  CHECK(result_to_come({}, handler_state) == 32_MiB);
  CHECK(result_to_come({.result = 10_MiB}, handler_state) == 22_MiB);
  handler_state.profile.jobs = 10;
  CHECK(result_to_come({}, handler_state) == 2_MiB);
  CHECK(result_to_come({.result = 10_MiB}, handler_state) == 10_MiB);
}

TEST_CASE_METHOD(BufferBench, "Without room one result grows at a time, and a slow one gives up its turn") {
  const TrackedProcess& first = *host_state.track(1, 0, now);
  const TrackedProcess& second = *host_state.track(2, 0, now);
  CHECK(decide_result_step(host_state, first, 2_MiB, now) == ResultStep::fits);
  CHECK(decide_result_step(host_state, first, 1_MiB, now) == ResultStep::overdraws);
  host_state.buffers = {.overdrawer = first.serial, .overdrawn_at = now};
  CHECK(decide_result_step(host_state, first, 1_MiB, now) == ResultStep::overdraws);
  CHECK(decide_result_step(host_state, second, 1_MiB, now) == ResultStep::waits);
  CHECK(decide_result_step(host_state, second, 1_MiB, now + 1s) == ResultStep::overdraws);
}

TEST_CASE_METHOD(BufferBench, "A result that was not expected when its job started waits for a turn too") {
  const TrackedProcess& first = *host_state.track(1, 0, now);
  const TrackedProcess& second = *host_state.track(2, 0, now);
  host_state.handlers.at(0).large_result = {16_MiB, 0};
  host_state.buffers = {.overdrawer = first.serial, .overdrawn_at = now};
  CHECK(decide_result_step(host_state, second, Bytes{}, now) == ResultStep::fits);
  CHECK(decide_result_step(host_state, second, Bytes{-1}, now) == ResultStep::waits);

  end_overdraft(host_state.buffers, first.serial, 1_MiB, now);
  CHECK(decide_result_step(host_state, second, Bytes{-1}, now) == ResultStep::waits);
  CHECK(decide_result_step(host_state, second, Bytes{-1}, now + 20ms) == ResultStep::overdraws);
  host_state.overdrawn = true;
  CHECK(decide_result_step(host_state, second, Bytes{-1}, now + 1s) == ResultStep::waits);
}

TEST_CASE_METHOD(SmallHost, "A payload that has arrived is not counted against its job again") {
  measure(small, 100_MiB);
  start(small, 100_MiB);
  const OwnSize size{260_MiB};
  REQUIRE(admit({.handler = large, .size = size, .buffers = 32_MiB}) == Admission::fits);
  // Measured while it was held twice, and then entered in the ledger.
  host_state.capacity = host_state.recent_capacity = 400_MiB - 32_MiB;
  host_state.buffers.filled = 16_MiB;
  CHECK(admit({.handler = large, .size = size}) == Admission::no_room);
  CHECK(admit({.handler = large, .size = size, .received = 16_MiB}) == Admission::fits);
}

}  // namespace
}  // namespace queue
