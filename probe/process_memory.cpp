#include "probe/process_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/text.hpp"
#include "probe/kernel_text.hpp"

namespace queue {

namespace {

struct ProcessStatus {
  ProcessMemory memory;
  std::optional<std::int64_t> address_space;
  std::optional<std::int64_t> parent;
  bool blocked = false;
};

/// Nothing if the file shows no sizes, as when the process has exited or the file cannot be read.
std::optional<ProcessStatus> process_status(const std::string& folder) {
  const std::string status = read_kernel_file(folder + "/status");
  const auto anonymous = kernel_bytes(status, "RssAnon:");
  // gVisor has only the sum of the three kinds of page, so there mapped files count as held.
  const auto held = anonymous ? std::optional(*anonymous + kernel_bytes(status, "RssShmem:").value_or(0))
                              : kernel_bytes(status, "VmRSS:");
  if (!held) return std::nullopt;
  const Bytes mapped{kernel_bytes(status, "RssFile:").value_or(0)};
  const std::string_view state = kernel_line(status, "State:").value_or("");
  return ProcessStatus{
      {Bytes{*held}, mapped, state.starts_with('R') || state.starts_with('D') || state.starts_with('T'),
       Bytes{anonymous.value_or(*held)}},
      kernel_bytes(status, "VmSize:"),
      kernel_bytes(status, "PPid:"),
      state.starts_with('D')};
}

/// Between vfork and exec a child shows its parent's very pages, in its proportional size too. The thread that called
/// vfork is blocked meanwhile, but only the first thread's state is shown.
bool borrows_pages(const ProcessStatus& child, const ProcessStatus& parent) {
  return child.address_space && child.address_space == parent.address_space &&
         (parent.blocked || (child.memory.held == parent.memory.held && child.memory.mapped == parent.memory.mapped));
}

/// What the process holds, with each page divided among the processes that share it, where the kernel tells that.
Bytes proportional_size(const std::string& folder) {
  const std::string rollup = read_kernel_file(folder + "/smaps_rollup");
  if (const auto anonymous = kernel_bytes(rollup, "Pss_Anon:"))
    return {*anonymous + kernel_bytes(rollup, "Pss_Shmem:").value_or(0)};
  // Read again, because a process that has just exited has left the pages that it shared to the others.
  const auto status = process_status(folder);
  return status ? status->memory.held : Bytes{};
}

}  // namespace

std::optional<ProcessMemory> memory_of(const std::vector<int>& pids, const std::string& root) {
  constexpr Bytes worth_dividing = 4_MiB;
  const auto folder_of = [&](int pid) { return fmt::format("{}/proc/{}", root, pid); };
  ProcessMemory total;
  std::vector<std::pair<int, Bytes>> large;
  std::map<std::optional<std::int64_t>, ProcessStatus> seen;
  for (const int pid : pids) {
    const auto status = process_status(folder_of(pid));
    if (!status) continue;
    const auto parent = seen.find(status->parent);
    const bool is_borrowing = parent != seen.end() && borrows_pages(*status, parent->second);
    seen[pid] = *status;
    total.stirring = total.stirring || status->memory.stirring;
    total.anonymous += status->memory.anonymous;
    if (is_borrowing) continue;
    total.held += status->memory.held;
    total.mapped = std::max(total.mapped, status->memory.mapped);
    if (status->memory.held > worth_dividing) large.emplace_back(pid, status->memory.held);
  }
  // A process that shows no sizes holds nothing only if /proc does show the sizes of one that is alive.
  if ((seen.empty() || seen.size() < pids.size()) && !process_status(root + "/proc/self")) return std::nullopt;
  // Proportional sizes cost a walk over every page, so they are read only where sharing could matter.
  if (large.size() < 2) return total;
  for (const auto& [pid, held] : large) total.held += proportional_size(folder_of(pid)) - held;
  return total;
}

bool borrows_memory(int pid, const std::string& root) {
  const auto child = process_status(fmt::format("{}/proc/{}", root, pid));
  if (!child || !child->parent) return false;
  const auto parent = process_status(fmt::format("{}/proc/{}", root, *child->parent));
  return parent && borrows_pages(*child, *parent);
}

Bytes anonymous_memory_of(const std::vector<int>& pids) {
  std::int64_t pages = 0;
  for (const int pid : pids) {
    const std::string statm = read_kernel_file(fmt::format("/proc/{}/statm", pid));
    // The size, the resident pages, and those of them that belong to files or shared memory.
    if (const auto fields = split(statm, ' '); fields.size() > 2)
      pages += kernel_number(fields[1]).value_or(0) - kernel_number(fields[2]).value_or(0);
  }
  return Bytes{::sysconf(_SC_PAGESIZE)} * pages;
}

Bytes own_peak_resident() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return 1_KiB * usage.ru_maxrss;
}

}  // namespace queue
