#include "admission/cpu_load.hpp"

#include "admission/admitter.hpp"
#include "admission/cpu_watch.hpp"
#include "admission/idle_processes.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

/// A host with two CPUs, whose handlers 0 to 2 compute, sleep and are quick. The others are unmeasured.
struct CpuBench {
  static constexpr std::size_t computes = 0;
  static constexpr std::size_t sleeps = 1;
  static constexpr std::size_t quick = 2;
  static constexpr std::size_t unmeasured = 3;

  SharedMemory shared_memory;
  HostState& host_state = *shared_memory.lock();
  Instant now = Instant{} + 1h;

  CpuBench() {
    host_state.cpu_bounds = {.cpus = 2};
    host_state.handlers.at(computes).profile = {.jobs = 5, .duration_s = 1, .cpu_s = 1};
    host_state.handlers.at(sleeps).profile = {.jobs = 5, .duration_s = 1, .cpu_s = 1.0 / 32};
    host_state.handlers.at(quick).profile = {.jobs = 5, .duration_s = 0.001, .cpu_s = 0.001};
  }

  [[nodiscard]] Admission admit(std::size_t handler) const { return Admitter(host_state, now).admit({handler}); }

  /// Starts as many as are admitted, up to 200.
  int fill(std::size_t handler) {
    int count = 0;
    for (; count < 200 && admit(handler) == Admission::fits; ++count) host_state.track(1, handler, now)->jobs = 1;
    return count;
  }

  void see_all_use(double cores) {
    for (TrackedProcess& tracked : host_state.processes()) tracked.cpu = {cores, 2};
  }
};

TEST_CASE_METHOD(CpuBench, "Computing jobs fill the CPUs, and jobs that need little go on beside them") {
  CHECK(fill(computes) == 3);
  CHECK(admit(computes) == Admission::no_cpu);
  CHECK(fill(sleeps) == 80);
  CHECK(fill(quick) == 200);
}

TEST_CASE_METHOD(CpuBench, "Neither sleeping jobs nor another handler's long ones shut a handler out") {
  fill(sleeps);
  CHECK(fill(computes) == 2);
  CHECK(fill(unmeasured) == 1);
  CHECK(fill(unmeasured + 1) == 1);
  CHECK(fill(unmeasured + 2) == 0);
}

TEST_CASE_METHOD(CpuBench, "An unmeasured handler's jobs are let in by waves that grow while they sleep") {
  std::vector<int> waves;
  for (int wave = 0; wave < 3; ++wave) {
    waves.push_back(fill(unmeasured));
    see_all_use(0);
  }
  CHECK(waves == std::vector{3, 10, 35});
  CHECK(CpuLoad(host_state, now).sleeping_jobs().count == 48);
}

TEST_CASE_METHOD(CpuBench, "A job counts as its profile has it until it outlasts that, and as more if it is seen to") {
  fill(computes);
  see_all_use(0);
  CHECK(admit(computes) == Admission::no_cpu);
  now += 3s;
  CHECK(admit(computes) == Admission::fits);

  for (TrackedProcess& tracked : host_state.processes()) tracked.handler = quick;
  see_all_use(1);
  CHECK(admit(quick) == Admission::no_cpu);
}

TEST_CASE_METHOD(CpuBench, "The operator's numbers and a memory reservation win over the CPUs") {
  host_state.cpu_bounds = {.cpus = 2, .min_jobs = 7};
  CHECK(fill(computes) == 7);
  host_state.reservation = {.handler = computes};
  CHECK(admit(computes) == Admission::fits);
  host_state.reservation.reset();
  host_state.cpu_bounds.reset();
  CHECK(fill(computes) == 200);
}

TEST_CASE("A handler's share of a core does not fall when its jobs crowd each other") {
  const auto share = [](CpuSamples samples, double duration_s, double cpu_s) {
    return estimate_cpu_share(samples, {.profile = {.jobs = 5, .duration_s = duration_s, .cpu_s = cpu_s}});
  };
  CHECK(share({8, 8, 8}, 22, 1) == 1);
  CHECK(share({8, 8, 32}, 22, 1) == 4);
  CHECK(share({8, 2, 2}, 4, 1) == 0.25);
  CHECK(share({8, 6, 6}, 12, 1) == 0.25);
}

TEST_CASE_METHOD(CpuBench, "Of a handler's idle processes, the one on the worker that worked last stays") {
  for (const std::size_t handler : {0U, 1U}) host_state.handlers.at(handler).warm = true;
  TrackedProcess& first = *host_state.track(1, 0, now);
  TrackedProcess& second = *host_state.track(2, 0, now + 1s);
  const TrackedProcess& other = *host_state.track(1, 1, now + 2s);
  CHECK(is_spare_process(host_state, second));
  CHECK(!is_spare_process(host_state, first));
  CHECK(!is_spare_process(host_state, other));
  first.is_leaving = true;
  CHECK(!is_spare_process(host_state, second));
}

}  // namespace
}  // namespace queue
