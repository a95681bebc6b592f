#include "admission/sizing.hpp"

#include <fmt/core.h>

#include <random>

#include "core/error.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

std::string sized(const SizingInput& input) {
  const PoolSize size = size_pool(input);
  return fmt::format("{} by {}", size.max_workers, name_of(size.constraint));
}

TEST_CASE("Running jobs that sleep widen the pool in steps, as far as their own CPU and memory allow") {
  CHECK(sized({.cpus = 2, .wait_to_service = 0, .sleeping = {8, 0, 8_MiB}}) == "34 by cpu");
  CHECK(sized({.cpus = 2, .wait_to_service = 0, .sleeping = {8, 0.8, 8_MiB}}) == "18 by cpu");
  CHECK(sized({.cpus = 2, .memory_config = {.limit = 464_MiB}, .sleeping = {8, 0, 128_MiB}}) == "23 by ram");
}

TEST_CASE("Connections bound even a size that the operator gave") {
  const PoolSize size = size_pool({.pool = {.min_workers = 50, .max_workers = 50}, .by_connections = 30});
  CHECK((size.min_workers == 30 && size.max_workers == 30 && size.constraint == SizingConstraint::connections));
  CHECK(workers_by_connections(40, 100) == 1);
}

TEST_CASE("Two pools that go by Redis's count of clients come to share them, and leave a tenth") {
  int first = workers_by_connections(1000, 3);
  int second = 0;
  CHECK(first > 800);
  for (int round = 0; round < 40; ++round) {
    second = workers_by_connections(1000, 6 + first);
    first = workers_by_connections(1000, 6 + second);
    CHECK(6 + first + second <= 900);
  }
  CHECK(first - second < 30);
}

TEST_CASE("CPUs size the pool when memory is unknown") {
  CHECK(sized({.cpus = 8}) == "32 by cpu");
  CHECK(sized({.cpus = 0.5}) == "2 by cpu");
  CHECK(sized({.cpus = 2.5, .wait_to_service = 0}) == "3 by cpu");
  CHECK(sized({.cpus = 64}) == "256 by cpu");
  CHECK(sized({.cpus = 1, .wait_to_service = INFINITY}) == "256 by ceiling");
}

TEST_CASE("The pool's share of memory depends on whose memory it is") {
  const MemorySnapshot container{MemorySource::cgroup_v2, 1088_MiB};
  const MemorySnapshot host{MemorySource::meminfo, 4_GiB};
  CHECK(sized({.cpus = 8, .memory = container}) == "6 by ram");
  CHECK(sized({.cpus = 8, .memory = host}) == "14 by ram");
  CHECK(sized({.cpus = 8, .memory = host, .memory_config = {.profile = HostProfile::desktop}}) == "5 by ram");
  CHECK(sized({.cpus = 8, .memory = host, .memory_config = {.limit = 3136_MiB}}) == "18 by ram");
  CHECK(sized({.cpus = 8, .memory = container, .memory_config = {.limit = 3136_MiB}}) == "6 by ram");
  CHECK(sized({.cpus = 8, .memory = container, .memory_config = {.aware = false}}) == "32 by cpu");
}

TEST_CASE("A number from the operator wins over one that is measured or derived") {
  const MemorySnapshot container{MemorySource::cgroup_v1, 1088_MiB};
  CHECK(sized({.cpus = 8, .memory = container, .measured_worker_memory = 64_MiB}) == "17 by ram");
  CHECK(sized({.cpus = 8, .memory = container, .pool = {.worker_memory = 256_MiB}, .measured_worker_memory = 64_MiB}) ==
        "3 by ram");
  CHECK(sized({.memory = container, .pool = {.max_workers = 999}}) == "999 by manual");
  CHECK(sized({.cpus = 999, .pool = {.min_workers = 300}}) == "300 by floor");
  CHECK(sized({.memory = {MemorySource::cgroup_v2, 32_MiB}, .pool = {.min_workers = 0}}) == "1 by floor");
}

TEST_CASE("The worked example of a load") {
  const LoadSize size = size_for_load({8, 0.8, 20ms, 80ms, 300});
  CHECK(size.workers == 32);
  CHECK(size.needed == 30);
  CHECK(size.max_rate == 320);
  CHECK(size.covers == true);
  CHECK(size.warnings.empty());
  CHECK(size_for_load({8, 0.8, 20ms, 80ms, 320}).covers == true);
  CHECK(size_for_load({8, 0.8, 20ms, 80ms, 320.01}).covers == false);
  CHECK_FALSE(size_for_load({8, 0.8, 20ms, 80ms}).needed);
}

TEST_CASE("A load that is unwise gets a warning, and one that is senseless an error") {
  CHECK_THAT(size_for_load({8, 0.9, 20ms, 0s}).warnings.at(0), Catch::Contains("80%"));
  CHECK_THAT(size_for_load({8, 0.8, 1ms, 1s}).warnings.at(0), Catch::Contains("concurrency"));
  for (const LoadInput& load :
       std::vector<LoadInput>{{0, 0.8, 1s}, {NAN, 0.8, 1s}, {1, 80, 1s}, {1, 0.8, 0s}, {1, 0.8, 1s, 0s, -1}}) {
    CHECK_THROWS_AS(size_for_load(load), InputError);
  }
}

TEST_CASE("Floating point never moves a result off what integers give") {
  std::mt19937 random(6);
  const auto up_to = [&](unsigned most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int round = 0; round < 10'000; ++round) {
    const std::int64_t cores = up_to(100);
    const std::int64_t percent = up_to(20) * 5;
    const std::int64_t service_ms = up_to(10) * 10;
    const std::int64_t total_ms = service_ms + up_to(30) * 10;
    const std::int64_t rate_tenths = up_to(200) * 11;
    CAPTURE(cores, percent, service_ms, total_ms, rate_tenths);
    const LoadSize size =
        size_for_load({static_cast<double>(cores), static_cast<double>(percent) / 100, 1ms * service_ms,
                       1ms * (total_ms - service_ms), static_cast<double>(rate_tenths) / 10});
    REQUIRE(size.workers == std::max<std::int64_t>(1, cores * percent * total_ms / (100 * service_ms)));
    REQUIRE(size.needed == (rate_tenths * total_ms + 9999) / 10'000);
  }
}

}  // namespace
}  // namespace queue
