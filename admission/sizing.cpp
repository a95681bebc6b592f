#include "admission/sizing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace queue {
namespace {

constexpr double target_utilization = 0.8;
constexpr double assumed_wait_to_service = 4;
constexpr Bytes assumed_worker_memory = 128_MiB;
constexpr Bytes supervisor_memory = 64_MiB;
constexpr double widest_step = 4;
constexpr int max_candidate = 1'000'000'000;

/// Decimal fractions are inexact in binary, so a product that is whole on paper can land just beside it.
double snapped_to_whole(double value) {
  const double whole = std::round(value);
  return std::abs(value - whole) <= whole * 1e-14 ? whole : value;
}

/// Workers that keep the cores this busy.
double workers_to_fill(double cores, double utilization, double wait_to_service) {
  return std::floor(snapped_to_whole(cores * utilization * (1 + wait_to_service)));
}

std::optional<Bytes> share_of_memory(const MemorySnapshot& memory, const MemoryConfig& config) {
  const std::optional<Bytes> seen = config.aware ? memory.limit : std::nullopt;
  if (config.limit) return std::min(*config.limit, seen.value_or(*config.limit));
  if (!seen || memory.source != MemorySource::meminfo) return seen;
  return config.profile == HostProfile::server ? *seen * 3 / 5 : *seen / 4;
}

void size_by_cpu(const SizingInput& input, PoolSize& size) {
  const double measured = input.wait_to_service.value_or(NAN);
  size.wait_to_service = measured >= 0 ? measured : assumed_wait_to_service;
  size.wait_to_service_basis = measured >= 0 ? SizingBasis::measured : SizingBasis::assumed;
  const double workers =
      std::max(std::ceil(input.cpus), workers_to_fill(input.cpus, target_utilization, size.wait_to_service));
  size.by_cpu = static_cast<int>(std::min<double>(workers, max_candidate));
  // Profiles tell only of jobs that have ended. A few that sleep prove little, so the pool widens for them in steps.
  const SleepingJobs& sleeping = input.sleeping;
  const double times = std::min(widest_step, input.cpus * target_utilization / std::max(sleeping.cores, 1e-9));
  size.by_cpu = std::max(size.by_cpu, static_cast<int>(std::ceil(input.cpus) + sleeping.count * times));
}

void size_by_ram(const SizingInput& input, PoolSize& size) {
  size.worker_memory = assumed_worker_memory;
  if (input.pool.worker_memory) {
    size.worker_memory = *input.pool.worker_memory;
    size.worker_memory_basis = SizingBasis::manual;
  } else if (input.measured_worker_memory && input.measured_worker_memory->count > 0) {
    size.worker_memory = *input.measured_worker_memory;
    size.worker_memory_basis = SizingBasis::measured;
  }
  if (const SleepingJobs& sleeping = input.sleeping; sleeping.count > 0 && !input.pool.worker_memory) {
    size.worker_memory = std::min(size.worker_memory, sleeping.memory / sleeping.count + worker_itself);
    size.worker_memory_basis = SizingBasis::measured;
  }
  size.memory_share = share_of_memory(input.memory, input.memory_config);
  if (!size.memory_share) return;
  // A size that was measured needs no margin here, since admission keeps one.
  const Bytes for_workers = size.worker_memory_basis == SizingBasis::measured
                                ? *size.memory_share
                                : (*size.memory_share - supervisor_memory) * 3 / 4;
  size.by_ram =
      static_cast<int>(std::clamp<std::int64_t>(for_workers.count / size.worker_memory.count, 0, max_candidate));
}

void check_load(const LoadInput& load) {
  // Written so that NaN fails.
  const auto within = [](double value, double max) { return value > 0 && value <= max; };
  if (!within(load.cores, 1e6)) {
    throw InputError(fmt::format("cores must be above 0 and at most 1000000, not {}", load.cores));
  }
  if (!within(load.utilization, 1)) {
    throw InputError(
        fmt::format("utilization must be above 0 and at most 1, such as 0.8 for 80%, not {}", load.utilization));
  }
  if (load.service <= 0s) throw InputError("service must be more than 0s: it is the CPU time of a job");
  if (load.wait < 0s) throw InputError("wait must not be negative");
  if (load.rate && *load.rate != 0 && !within(*load.rate, 1e9)) {
    throw InputError(fmt::format("rate must be from 0 to 1000000000 jobs a second, not {}", *load.rate));
  }
}

}  // namespace

std::string_view name_of(SizingConstraint constraint) {
  switch (constraint) {
    case SizingConstraint::cpu: return "cpu";
    case SizingConstraint::ram: return "ram";
    case SizingConstraint::floor: return "floor";
    case SizingConstraint::ceiling: return "ceiling";
    case SizingConstraint::connections: return "connections";
    case SizingConstraint::manual: break;
  }
  return "manual";
}

std::string_view name_of(SizingBasis basis) {
  switch (basis) {
    case SizingBasis::manual: return "manual";
    case SizingBasis::measured: return "measured";
    case SizingBasis::assumed: break;
  }
  return "assumed";
}

int workers_by_connections(std::int64_t max_clients, std::int64_t others) {
  const std::int64_t usable = max_clients - (max_clients + 9) / 10 - others;
  return static_cast<int>(std::clamp<std::int64_t>(usable - usable / 16, 1, max_candidate));
}

PoolSize size_pool(const SizingInput& input) {
  PoolSize size{.min_workers = input.pool.min_workers.value_or(1)};
  size_by_cpu(input, size);
  size_by_ram(input, size);
  const auto choose = [&](int workers, SizingConstraint constraint) {
    size.max_workers = workers;
    size.constraint = constraint;
  };
  choose(size.by_cpu, SizingConstraint::cpu);
  if (size.by_ram && *size.by_ram < size.max_workers) choose(*size.by_ram, SizingConstraint::ram);
  if (size.max_workers > auto_workers_ceiling) choose(auto_workers_ceiling, SizingConstraint::ceiling);
  if (const int floor = std::max(1, size.min_workers); size.max_workers < floor) choose(floor, SizingConstraint::floor);
  if (input.pool.max_workers) choose(*input.pool.max_workers, SizingConstraint::manual);
  if (input.by_connections && *input.by_connections < size.max_workers) {
    choose(*input.by_connections, SizingConstraint::connections);
    size.min_workers = std::min(size.min_workers, size.max_workers);
  }
  return size;
}

LoadSize size_for_load(const LoadInput& load) {
  check_load(load);
  const auto service_us = static_cast<double>(load.service.count());
  const auto wait_us = static_cast<double>(load.wait.count());
  const double workers = std::clamp(workers_to_fill(load.cores, load.utilization, wait_us / service_us), 1.0, 1e18);
  LoadSize size{.workers = static_cast<std::int64_t>(workers), .max_rate = workers * 1e6 / (service_us + wait_us)};
  if (load.rate) {
    size.needed = static_cast<std::int64_t>(std::ceil(snapped_to_whole(*load.rate * (service_us + wait_us) / 1e6)));
    size.covers = size.workers >= *size.needed;
  }
  if (load.utilization > target_utilization) {
    size.warnings.emplace_back("above 80% utilization, waiting times grow steeply with any burst");
  }
  if (std::max(size.workers, size.needed.value_or(0)) > auto_workers_ceiling) {
    size.warnings.push_back(
        fmt::format("more than {} workers is a lot of processes; a warm handler's concurrency runs many jobs in one",
                    auto_workers_ceiling));
  }
  return size;
}

}  // namespace queue
