#include "admission/monitor.hpp"

#include <thread>

#include <fmt/core.h>

#include "admission/admitter.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/temp_folder.hpp"

namespace queue {
namespace {

// Above any real pid.
constexpr int worker_pid = 5'000'000;
constexpr int handler_pid = 5'000'001;
constexpr int child_pid = 5'000'002;
constexpr int later_pid = 5'000'003;

/// A job of two processes, on a kernel that lists no children and shows only VmRSS.
struct Sandbox {
  TempFolder root;
  SharedMemory memory;
  Probe probe{root.path()};
  Monitor monitor{memory, probe, root.path()};
  TrackedProcess& tracked = *memory.lock()->track(1, 0, Clock::now() - 1h);
  Config config;

  Sandbox() {
    config.memory.limit = 400_MiB;
    tracked.pid = handler_pid;
    tracked.jobs = 1;
    root.write("proc/self/status", "VmRSS:\t1024 kB\n");
    add(worker_pid, 1, 1_MiB);
    add(handler_pid, worker_pid, 10_MiB);
    add(child_pid, handler_pid, 90_MiB);
  }

  void add(int pid, int parent, Bytes resident) const {
    root.write(fmt::format("proc/{}/stat", pid),
               fmt::format("{} (a) S {} 1 1 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 19 0 0\n", pid, parent));
    root.write(fmt::format("proc/{}/status", pid), fmt::format("VmRSS:\t{} kB\n", resident.count / 1024));
  }

  std::optional<Bytes> look(Bytes leap = {}) { return monitor.look(config, {{1, worker_pid}}, leap).available; }
};

/// With a second job, which could be shed, and about 295 MiB free under `memory.limit` or on the host.
struct TwoJobs : Sandbox {
  TrackedProcess& later = *memory.lock()->track(1, 0, Clock::now());

  explicit TwoJobs(bool has_limit) {
    if (!has_limit) config.memory.limit.reset();
    later.pid = later_pid;
    later.jobs = 1;
    add(later_pid, worker_pid, 1_MiB);
    set_free(295_MiB);
    look();
    // The workers are measured at most every half millisecond.
    std::this_thread::sleep_for(1ms);
  }

  void set_free(Bytes size) const {
    if (config.memory.limit) return;
    root.write("proc/meminfo", fmt::format("MemTotal: 409600 kB\nMemAvailable: {} kB\n", size.count / 1024));
  }
};

TEST_CASE("A payload that a worker takes in is not carried forward as growth, and sheds no job") {
  const bool has_limit = GENERATE(true, false);
  TwoJobs sandbox(has_limit);
  BufferLedger& ledger = sandbox.memory.lock()->buffers;
  (has_limit ? ledger.filled : ledger.promised) = 120_MiB;
  sandbox.add(worker_pid, 1, 121_MiB);
  sandbox.set_free(175_MiB);
  CHECK(sandbox.look(GENERATE(Bytes{}, 120_MiB)) < 180_MiB);
  CHECK(sandbox.later.kill_reason == KillReason::none);
}

TEST_CASE("A job that leaps as far is shed") {
  TwoJobs sandbox(GENERATE(true, false));
  sandbox.add(later_pid, worker_pid, 121_MiB);
  sandbox.set_free(175_MiB);
  sandbox.look(120_MiB);
  CHECK(sandbox.later.kill_reason == KillReason::shed);
}

TEST_CASE("A handler that is being launched does not count its worker's memory a second time") {
  const bool is_daemon = GENERATE(true, false);
  Sandbox sandbox;
  sandbox.add(later_pid, worker_pid, {});
  const auto show = [&](int pid, int parent, int address_space) {
    sandbox.root.write(fmt::format("proc/{}/status", pid),
                       fmt::format("PPid:\t{}\nVmSize:\t{} kB\nVmRSS:\t51200 kB\n", parent, address_space));
  };
  show(worker_pid, 1, 90'000);
  show(later_pid, worker_pid, is_daemon ? 70'000 : 90'000);
  const Bytes expected = is_daemon ? 200_MiB : 250_MiB;
  const auto available = sandbox.look();
  CHECK((available > expected - 10_MiB && available < expected));
}

TEST_CASE("A job's descendants count towards its memory_limit on any kernel") {
  Sandbox sandbox;
  sandbox.memory.lock()->handlers[0].limit = 100_MiB;
  sandbox.look();
  CHECK(sandbox.tracked.used == 100_MiB);
  CHECK(sandbox.tracked.kill_reason == KillReason::none);
  sandbox.add(child_pid, handler_pid, 91_MiB);
  sandbox.look();
  CHECK(sandbox.tracked.kill_reason == KillReason::over_limit);
}

TEST_CASE("A job that cannot be measured keeps its last figure, and the guess for its handler does not shrink") {
  Sandbox sandbox;
  CHECK(sandbox.look() < 300_MiB);
  sandbox.tracked.grew -= 1h;
  std::filesystem::remove_all(sandbox.root.path() + "/proc");
  const Instant before = Clock::now();
  const auto available = sandbox.look();
  CHECK((available > 280_MiB && available < 300_MiB));
  CHECK(sandbox.tracked.used == 100_MiB);
  CHECK(Admitter(*sandbox.memory.lock(), before).expected(0) > 130_MiB);
}

}  // namespace
}  // namespace queue
