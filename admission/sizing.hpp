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

struct SizingInput {
  double cpus = 1;
  MemorySnapshot memory;
  MemoryConfig memory_config;
  PoolConfig pool;
  std::optional<double> wait_to_service;  ///< measured: a job's time off the CPU over its time on it
  std::optional<Bytes> measured_worker_memory;
};

enum class SizingConstraint : std::uint8_t { cpu, ram, floor, ceiling, manual };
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

/// A `min_workers` above the ceiling wins over it, since the operator gave that number.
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
