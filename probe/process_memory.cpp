#include "probe/process_memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "probe/kernel_text.hpp"

namespace queue {

ProcessMemory memory_of(const std::vector<int>& pids) {
  constexpr Bytes worth_dividing = 4_MiB;
  ProcessMemory total;
  std::vector<std::pair<int, Bytes>> large;
  std::map<std::int64_t, std::pair<Bytes, Bytes>> sizes;
  for (const int pid : pids) {
    const std::string status = read_kernel_file(fmt::format("/proc/{}/status", pid));
    const auto size = [&](std::string_view key) { return Bytes{kernel_bytes(status, key).value_or(0)}; };
    const Bytes held = size("RssAnon:") + size("RssShmem:");
    // Between vfork and exec a child shows its parent's very pages, in its proportional size too.
    sizes[pid] = {held, size("RssFile:")};
    const auto parent = sizes.find(kernel_bytes(status, "PPid:").value_or(0));
    if (parent != sizes.end() && parent->second == sizes[pid]) continue;
    total.held += held;
    total.mapped = std::max(total.mapped, size("RssFile:"));
    if (held > worth_dividing) large.emplace_back(pid, held);
  }
  // Proportional sizes cost a walk over every page, so they are read only where sharing could matter.
  if (large.size() < 2) return total;
  for (const auto& [pid, held] : large) {
    const std::string rollup = read_kernel_file(fmt::format("/proc/{}/smaps_rollup", pid));
    if (const auto anonymous = kernel_bytes(rollup, "Pss_Anon:")) {
      total.held += Bytes{*anonymous + kernel_bytes(rollup, "Pss_Shmem:").value_or(0)} - held;
    }
  }
  return total;
}

Bytes own_peak_resident() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return 1_KiB * usage.ru_maxrss;
}

}  // namespace queue
