#include "admission/pool_meter.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

namespace queue {
namespace {

/// What a worker costs beyond its own pages: page tables, stacks, sockets and pipes.
constexpr Bytes kernel_memory_of_worker = 512_KiB;
/// For a supervisor or worker that cannot be measured.
constexpr Bytes assumed_own_size = 4_MiB;

/// Which of a worker's handler processes a child of that worker belongs to. A descendant that has lost its parent is
/// the worker's child, and may have left the handler's process group too.
MeasuredProcess* owner_of(int child, const std::vector<MeasuredProcess*>& candidates) {
  const auto find = [&](const auto& is_owner) -> MeasuredProcess* {
    const auto found = std::ranges::find_if(candidates, is_owner, &MeasuredProcess::tracked);
    return found != candidates.end() ? *found : nullptr;
  };
  if (auto* itself = find([&](const TrackedProcess& tracked) { return tracked.pid == child; })) return itself;
  const int group = ::getpgid(child);
  if (auto* leader = find([&](const TrackedProcess& tracked) { return tracked.pid == group; })) return leader;
  return find([&](const TrackedProcess& tracked) {
    return ::getsid(child) != ::getsid(tracked.pid) && lineage_of(child).ends_with(fmt::format("/{}/", tracked.serial));
  });
}

}  // namespace

std::vector<MeasuredProcess> PoolMeter::tracked_processes() const {
  std::vector<MeasuredProcess> processes;
  const auto host_state = shared_memory_.lock();
  for (std::size_t index = 0; index < host_state->processes().size(); ++index) {
    if (const TrackedProcess& tracked = host_state->processes()[index]; tracked.pid != 0)
      processes.push_back({index, tracked});
  }
  return processes;
}

std::vector<int> PoolMeter::assign_children(std::vector<MeasuredProcess>& processes,
                                            const std::map<int, int>& workers) {
  std::map<int, std::vector<MeasuredProcess*>> by_worker;
  for (auto& process : processes) by_worker[process.tracked.worker].push_back(&process);
  std::vector<int> others;
  for (const auto& [number, pid] : workers) {
    for (const int child : tree_.children_of(pid)) {
      MeasuredProcess* owner = owner_of(child, by_worker[number]);
      (owner != nullptr ? owner->pids : others).push_back(child);
    }
  }
  return others;
}

std::vector<MeasuredProcess> PoolMeter::handlers(const std::map<int, int>& workers) {
  auto processes = tracked_processes();
  std::map<int, int> with_handlers;
  for (const auto& process : processes) {
    if (const auto worker = workers.find(process.tracked.worker); worker != workers.end())
      with_handlers.insert(*worker);
  }
  tree_.refresh();
  assign_children(processes, with_handlers);
  for (auto& process : processes) {
    // Its worker may be newer than `workers`.
    if (!workers.contains(process.tracked.worker)) process.pids = {process.tracked.pid};
    process.pids = tree_.with_descendants(process.pids);
    // A process that has been killed shows no pages well before the kernel has them back.
    const bool is_dying = process.tracked.kill_reason != KillReason::none && birth_of(process.tracked.pid);
    process.memory = is_dying ? ProcessMemory{process.tracked.used} : memory_of(process.pids, root_);
  }
  return processes;
}

PoolOverhead PoolMeter::overhead(const std::map<int, int>& workers) {
  const auto size_of = [&](int pid) { return memory_of({pid}, root_).value_or(ProcessMemory{assumed_own_size}).held; };
  Bytes all_workers;
  tree_.refresh();
  for (const auto& [number, pid] : workers) {
    all_workers += size_of(pid) + kernel_memory_of_worker;
    // Listed before the table is read, or a handler that starts in between would pass for a daemon.
    std::ignore = tree_.children_of(pid);
  }
  auto processes = tracked_processes();
  std::vector<int> others = assign_children(processes, workers);
  // A handler that is being launched has no pid in the table yet, and shows its worker's memory, payload and all.
  std::erase_if(others, [&](int child) { return borrows_memory(child, root_); });
  if (const auto daemons = memory_of(tree_.with_descendants(others), root_)) daemons_ = daemons->held;
  const Bytes supervisor = size_of(::getpid());
  const Bytes mean_worker = all_workers / std::max<std::int64_t>(1, std::ssize(workers));
  return {supervisor + all_workers + daemons_, std::max(supervisor + kernel_memory_of_worker, mean_worker)};
}

}  // namespace queue
