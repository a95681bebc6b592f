#include "admission/worker_room.hpp"

#include "tests/unit/admission/small_host.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE_METHOD(SmallHost, "Workers that have no room for a job make it one at a time, and none for ever") {
  host_state.worker_memory = 100_MiB;
  host_state.handlers.at(small).has_own_slots = true;
  measure(small, 30_MiB);
  measure(large, 70_MiB);
  const int first = start(small, 30_MiB).worker;
  CHECK(fits_in_worker(host_state, first, large));
  measure(large, 80_MiB);
  CHECK_FALSE(fits_in_worker(host_state, first, large));

  const int second = start(small, 30_MiB).worker;
  host_state.reservation = {.handler = large, .since = now};
  std::string making_room;
  for (int step = 0; step < 5; ++step, now += 500ms) {
    for (const int worker : {first, second}) making_room += must_make_room(host_state, worker, now) ? "x" : "-";
    making_room += ' ';
  }
  CHECK(making_room == "-- x- -x -- x- ");
}

}  // namespace
}  // namespace queue
