#include "probe/process_memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "probe/kernel_text.hpp"

namespace queue {

namespace {

struct ProcessStatus {
  ProcessMemory memory;
  Bytes address_space;
  std::int64_t parent = 0;
  bool blocked = false;
};

ProcessStatus process_status(int pid) {
  const std::string status = read_kernel_file(fmt::format("/proc/{}/status", pid));
  const auto size = [&](std::string_view key) { return Bytes{kernel_bytes(status, key).value_or(0)}; };
  const std::string_view state = kernel_line(status, "State:").value_or("");
  return {{size("RssAnon:") + size("RssShmem:"), size("RssFile:"), state.starts_with('R') || state.starts_with('D')},
          size("VmSize:"),
          size("PPid:").count,
          state.starts_with('D')};
}

/// Between vfork and exec a child shows its parent's very pages, in its proportional size too. The thread that called
/// it is blocked meanwhile, but only the first thread's state is shown.
bool borrows_pages(const ProcessStatus& child, const ProcessStatus& parent) {
  return child.address_space == parent.address_space &&
         (parent.blocked || (child.memory.held == parent.memory.held && child.memory.mapped == parent.memory.mapped));
}

}  // namespace

ProcessMemory memory_of(const std::vector<int>& pids) {
  constexpr Bytes worth_dividing = 4_MiB;
  ProcessMemory total;
  std::vector<std::pair<int, Bytes>> large;
  std::map<std::int64_t, ProcessStatus> seen;
  for (const int pid : pids) {
    const ProcessStatus& status = seen[pid] = process_status(pid);
    total.stirring = total.stirring || status.memory.stirring;
    const auto parent = seen.find(status.parent);
    if (parent != seen.end() && borrows_pages(status, parent->second)) continue;
    total.held += status.memory.held;
    total.mapped = std::max(total.mapped, status.memory.mapped);
    if (status.memory.held > worth_dividing) large.emplace_back(pid, status.memory.held);
  }
  // Proportional sizes cost a walk over every page, so they are read only where sharing could matter.
  if (large.size() < 2) return total;
  for (const auto& [pid, held] : large) {
    const std::string rollup = read_kernel_file(fmt::format("/proc/{}/smaps_rollup", pid));
    const auto anonymous = kernel_bytes(rollup, "Pss_Anon:");
    // One that has just exited has left the pages that it shared to the others.
    const Bytes share = anonymous ? Bytes{*anonymous + kernel_bytes(rollup, "Pss_Shmem:").value_or(0)}
                                  : process_status(pid).memory.held;
    total.held += share - held;
  }
  return total;
}

Bytes own_peak_resident() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return 1_KiB * usage.ru_maxrss;
}

}  // namespace queue
