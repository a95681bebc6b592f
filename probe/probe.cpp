#include "probe/probe.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "probe/cgroup_paths.hpp"
#include "probe/kernel_text.hpp"

namespace queue {
namespace {

using Figure = std::optional<std::int64_t>;

template <class Number>
void lower_to(std::optional<Number>& least, std::optional<Number> candidate) {
  if (candidate && (!least || *candidate < *least)) least = candidate;
}

struct MemoryFigures {
  Figure limit;
  Figure available;
};

Figure number_in(const std::string& folder, std::string_view file) {
  return kernel_number(read_kernel_file(folder + '/' + std::string(file)));
}

MemoryFigures host_memory(const std::string& meminfo) {
  MemoryFigures host{kernel_bytes(meminfo, "MemTotal:"), kernel_bytes(meminfo, "MemAvailable:")};
  if (host.limit == 0) return {};
  if (host.available) lower_to(host.available, host.limit);
  return host;
}

/// v1 writes "no limit" as a number near 2^63, and a limit above the host's memory is never reached.
Figure binding_limit(Figure limit, Figure host_total) {
  constexpr std::int64_t beyond_any_host = std::int64_t{1} << 60;
  return limit && *limit <= host_total.value_or(beyond_any_host) ? limit : std::nullopt;
}

/// Files in either list can be reclaimed, and so can the kernel's cache of their names, which a walk over many files
/// grows until the cgroup is full. tmpfs is in neither list, so it counts as used.
Figure held_of(Figure usage, Figure names, const std::string& stat, const std::string& prefix) {
  if (!usage) return std::nullopt;
  std::int64_t held = *usage - std::min(*usage, names.value_or(0));
  for (const char* list : {"active_file", "inactive_file"}) {
    auto cached = kernel_bytes(stat, prefix + list);
    if (!cached) cached = kernel_bytes(stat, list);
    held -= std::min(held, cached.value_or(0));
  }
  return held;
}

Figure room_under(std::int64_t limit, Figure held) {
  return held ? Figure{std::max<std::int64_t>(0, limit - *held)} : std::nullopt;
}

Figure v2_held(const std::string& folder) {
  const std::string stat = read_kernel_file(folder + "/memory.stat");
  return held_of(number_in(folder, "memory.current"), kernel_bytes(stat, "slab_reclaimable"), stat, "");
}

MemoryFigures v2_memory(const std::string& folder, Figure host_total) {
  Figure limit = binding_limit(number_in(folder, "memory.max"), host_total);
  lower_to(limit, binding_limit(number_in(folder, "memory.high"), host_total));
  if (!limit) return {};
  return {limit, room_under(*limit, v2_held(folder))};
}

/// v1 has one figure for all kernel memory. Page tables, stacks and pipes are taken to fit in a generous allowance.
std::int64_t v1_reclaimable_slab(const std::string& folder, std::int64_t limit) {
  const std::int64_t allowance = (16_MiB).count + limit / 100;
  return std::max<std::int64_t>(0, number_in(folder, "memory.kmem.usage_in_bytes").value_or(0) - allowance);
}

MemoryFigures v1_memory(const std::string& folder, Figure host_total, bool is_topmost) {
  Figure limit = binding_limit(number_in(folder, "memory.limit_in_bytes"), host_total);
  if (!limit && !is_topmost) return {};
  const std::string stat = read_kernel_file(folder + "/memory.stat");
  // This is all that a container sees of the ancestors above its mount.
  lower_to(limit, binding_limit(kernel_bytes(stat, "hierarchical_memory_limit"), host_total));
  if (!limit) return {};
  const Figure usage = number_in(folder, "memory.usage_in_bytes");
  return {limit, room_under(*limit, held_of(usage, v1_reclaimable_slab(folder, *limit), stat, "total_"))};
}

std::optional<double> quota_of(const std::string& folder, CgroupVersion version) {
  if (version == CgroupVersion::v1) {
    return cpu_quota(read_kernel_file(folder + "/cpu.cfs_quota_us"), read_kernel_file(folder + "/cpu.cfs_period_us"));
  }
  const std::string text = read_kernel_file(folder + "/cpu.max");
  const std::size_t space = text.find(' ');
  return space == std::string::npos ? std::nullopt : cpu_quota(text.substr(0, space), text.substr(space));
}

Figure cpuset_of(const std::string& folder, CgroupVersion version) {
  if (version == CgroupVersion::v2) return count_cpu_list(read_kernel_file(folder + "/cpuset.cpus.effective"));
  const Figure effective = count_cpu_list(read_kernel_file(folder + "/cpuset.effective_cpus"));
  return effective ? effective : count_cpu_list(read_kernel_file(folder + "/cpuset.cpus"));
}

Figure processors_in(std::string_view cpuinfo) {
  std::int64_t count = cpuinfo.starts_with("processor") ? 1 : 0;
  for (std::size_t at = 0; (at = cpuinfo.find("\nprocessor", at)) != std::string_view::npos; ++at) ++count;
  return count > 0 ? Figure{count} : std::nullopt;
}

std::int64_t own_affinity() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

/// Only v2 counts stalls for each cgroup. Its root cgroup counts those of the whole host, and is told from the root of
/// a container's cgroup namespace by having no cgroup.events.
std::optional<std::string> pressure_folder_of(const CgroupChain& memory, const std::optional<std::string>& twin) {
  if (memory.version == CgroupVersion::v1) return twin;
  const std::string& own = memory.folders.front();
  const bool is_host = memory.folders.size() == 1 && ::access((own + "/cgroup.events").c_str(), F_OK) != 0;
  return is_host ? std::nullopt : std::optional(own);
}

}  // namespace

struct Probe::Paths {
  std::string root;
  CgroupChain memory;
  CgroupChain cpu;
  CgroupChain cpuset;
  std::optional<std::string> pressure_folder;
};

std::string_view name_of(MemorySource source) {
  switch (source) {
    case MemorySource::cgroup_v2: return "cgroup-v2";
    case MemorySource::cgroup_v1: return "cgroup-v1";
    case MemorySource::meminfo: return "meminfo";
    case MemorySource::none: break;
  }
  return "none";
}

Probe::Probe(const std::string& root) {
  const std::string membership = read_kernel_file(root + "/proc/self/cgroup");
  const std::string mountinfo = read_kernel_file(root + "/proc/self/mountinfo");
  const auto chain_of = [&](std::string_view controller) {
    CgroupChain chain = find_cgroups(controller, membership, mountinfo);
    for (std::string& folder : chain.folders) folder.insert(0, root);
    return chain;
  };
  paths_ = std::make_unique<Paths>(Paths{root, chain_of("memory"), chain_of("cpu"), chain_of("cpuset")});
  auto twin = find_unified_twin("memory", membership, mountinfo);
  if (twin) twin->insert(0, root);
  paths_->pressure_folder = pressure_folder_of(paths_->memory, twin);
}

Probe::~Probe() = default;

MemorySnapshot Probe::memory() const {
  const MemoryFigures host = host_memory(read_kernel_file(paths_->root + "/proc/meminfo"));
  const CgroupChain& chain = paths_->memory;
  const bool is_v2 = chain.version == CgroupVersion::v2;
  MemoryFigures least;
  bool usage_is_known = true;
  for (const std::string& folder : chain.folders) {
    const MemoryFigures level =
        is_v2 ? v2_memory(folder, host.limit) : v1_memory(folder, host.limit, &folder == &chain.folders.back());
    lower_to(least.limit, level.limit);
    lower_to(least.available, level.available);
    if (level.limit && !level.available) usage_is_known = false;
  }

  MemorySnapshot snapshot;
  if (least.limit) {
    snapshot.source = is_v2 ? MemorySource::cgroup_v2 : MemorySource::cgroup_v1;
    lower_to(least.available, host.available);
  } else if (host.limit) {
    snapshot.source = MemorySource::meminfo;
    least = host;
  }
  if (least.limit) snapshot.limit = Bytes{*least.limit};
  if (least.available && usage_is_known) snapshot.available = Bytes{*least.available};
  return snapshot;
}

std::optional<Duration> Probe::memory_stall() const {
  if (!paths_->pressure_folder) return std::nullopt;
  const Figure stall = full_stall_us(read_kernel_file(*paths_->pressure_folder + "/memory.pressure"));
  return stall ? std::optional(Duration{*stall}) : std::nullopt;
}

std::optional<std::string> Probe::own_v2_cgroup() const {
  const CgroupChain& chain = paths_->memory;
  return chain.version == CgroupVersion::v2 ? std::optional(chain.folders.front()) : std::nullopt;
}

std::string Probe::oom_counter() const {
  const CgroupChain& chain = paths_->memory;
  if (chain.version == CgroupVersion::v1) return chain.folders.front() + "/memory.oom_control";
  // A cgroup without the memory controller is counted in the nearest ancestor that has it.
  for (const std::string& folder : chain.folders) {
    if (std::string file = folder + "/memory.events"; oom_kills_in(file)) return file;
  }
  return "";
}

std::optional<std::int64_t> oom_kills_in(const std::string& counter) {
  return kernel_number(kernel_line(read_kernel_file(counter), "oom_kill").value_or(""));
}

std::optional<Bytes> held_in_v2_cgroup(const std::string& folder) {
  const Figure held = v2_held(folder);
  return held ? std::optional(Bytes{*held}) : std::nullopt;
}

double Probe::cpus() const {
  const std::string& root = paths_->root;
  const std::string status = read_kernel_file(root + "/proc/self/status");
  Figure cores = count_cpu_list(kernel_line(status, "Cpus_allowed_list:").value_or(""));
  lower_to(cores, count_cpu_list(read_kernel_file(root + "/sys/devices/system/cpu/online")));
  for (const std::string& folder : paths_->cpuset.folders) lower_to(cores, cpuset_of(folder, paths_->cpuset.version));
  if (root.empty()) lower_to(cores, Figure{own_affinity()});
  if (!cores) cores = processors_in(read_kernel_file(root + "/proc/cpuinfo"));

  std::optional<double> cpus;
  if (cores) cpus = static_cast<double>(*cores);
  for (const std::string& folder : paths_->cpu.folders) lower_to(cpus, quota_of(folder, paths_->cpu.version));
  return cpus.value_or(static_cast<double>(own_affinity()));
}

}  // namespace queue
