// How many workers a host should run, and how many a load needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "core/units.hpp"
#include "probe/probe.hpp"

namespace queue {

inline constexpr int auto_workers_ceiling = 256;
/// What a worker holds besides its handlers.
inline constexpr Bytes worker_itself = 4_MiB;

/// The jobs that run now and are seen to mostly sleep, with what they use together.
struct SleepingJobs {
  int count = 0;
  double cores = 0;
  Bytes memory;
};

struct SizingInput {
  double cpus = 1;
  MemorySnapshot memory;
  MemoryConfig memory_config;
  PoolConfig pool;
  std::optional<double> wait_to_service;  ///< measured: a job's time off the CPU over its time on it
  std::optional<Bytes> measured_worker_memory;
  SleepingJobs sleeping;
  std::optional<int> by_connections;  ///< see `workers_by_connections`
};

enum class SizingConstraint : std::uint8_t { cpu, ram, floor, ceiling, manual, connections };
[[nodiscard]] std::string_view name_of(SizingConstraint constraint);

/// Where a figure in the formula came from.
enum class SizingBasis : std::uint8_t { manual, measured, assumed };
[[nodiscard]] std::string_view name_of(SizingBasis basis);

/// The bounds, and the working behind them, which is filled in for a manual `max_workers` too.
struct PoolSize {
  int min_workers = 1;
  int max_workers = 1;
  SizingConstraint constraint = SizingConstraint::floor;

  int by_cpu = 1;
  double wait_to_service = 0;
  SizingBasis wait_to_service_basis = SizingBasis::assumed;

  std::optional<int> by_ram;          ///< empty when memory is unknown
  std::optional<Bytes> memory_share;  ///< what the pool may count on
  Bytes worker_memory;
  SizingBasis worker_memory_basis = SizingBasis::assumed;
};

/// How many workers leave a tenth of Redis's `max_clients` free, beside `others` that are not this pool's workers. The
/// pool also leaves a little of the rest, for another pool to take, so that pools come to share evenly.
[[nodiscard]] int workers_by_connections(std::int64_t max_clients, std::int64_t others);

/// A `min_workers` above the ceiling wins over it, since the operator gave that number. Only connections win over that.
[[nodiscard]] PoolSize size_pool(const SizingInput& input);

struct LoadInput {
  double cores = 1;
  double utilization = 0.8;
  Duration service{};          ///< a job's time on the CPU
  Duration wait{};             ///< and off it
  std::optional<double> rate;  ///< jobs a second
};

struct LoadSize {
  std::int64_t workers = 1;
  double max_rate = 0;  ///< jobs a second
  std::optional<std::int64_t> needed;
  std::optional<bool> covers;
  std::vector<std::string> warnings;
};

/// `queue sizing calc`. Throws InputError for a figure that makes no sense.
[[nodiscard]] LoadSize size_for_load(const LoadInput& load);

}  // namespace queue
