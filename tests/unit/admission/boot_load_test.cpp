#include "admission/boot_load.hpp"

#include "admission/shared_memory.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

/// A host with two CPUs and three warm handlers.
struct BootBench {
  static constexpr std::size_t heavy = 0;
  static constexpr std::size_t light = 1;
  static constexpr std::size_t unmeasured = 2;

  SharedMemory shared_memory;
  HostState& host_state = *shared_memory.lock();
  Instant now = Instant{} + 1h;

  BootBench() {
    host_state.cpu_bounds = {.cpus = 2};
    for (const std::size_t handler : {heavy, light, unmeasured}) host_state.handlers.at(handler).warm = true;
    host_state.handlers.at(heavy).health.boot_cpu = 5s;
    host_state.handlers.at(light).health.boot_cpu = 20ms;
  }

  /// Boots as many as fit, up to 100.
  int fill(std::size_t handler) {
    int count = 0;
    for (; count < 100 && boots_that_fit(host_state, handler, now) > 0; ++count)
      host_state.track(1, handler, now)->booting = true;
    return count;
  }
};

TEST_CASE_METHOD(BootBench, "Boots that compute go a few at a time, and shut no other handler out") {
  CHECK(fill(heavy) == 4);
  CHECK(fill(light) == 1);
  now += 19s;
  CHECK(fill(heavy) == 0);
  host_state.processes().front().booting = false;
  CHECK(fill(heavy) == 1);
}

TEST_CASE_METHOD(BootBench, "Light boots, and those that only wait, hold up no others") {
  CHECK(fill(heavy) == 4);
  now += 20s;
  CHECK(fill(light) == 100);
}

TEST_CASE_METHOD(BootBench, "Until a boot has ended, a handler has four for each CPU") {
  CHECK(fill(unmeasured) == 8);
  now += 1min;
  CHECK(fill(unmeasured) == 0);
}

TEST_CASE_METHOD(BootBench, "A pool of a given size boots as it likes") {
  host_state.cpu_bounds.reset();
  CHECK(fill(heavy) == 100);
}

}  // namespace
}  // namespace queue
