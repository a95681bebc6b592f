// The memory and CPUs that this process can use, from /proc and cgroups. It only reads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace queue {

enum class MemorySource : std::uint8_t { cgroup_v2, cgroup_v1, meminfo, none };
[[nodiscard]] std::string_view name_of(MemorySource source);

/// What could not be read is empty, never zero.
struct MemorySnapshot {
  MemorySource source = MemorySource::none;
  std::optional<Bytes> limit;
  std::optional<Bytes> available;  ///< reclaimable page cache included
};

/// Finds the process's cgroups once. Every reading is fresh, so a limit that changes is noticed.
class Probe {
 public:
  /// Reads `root`/proc and `root`/sys.
  explicit Probe(const std::string& root = "");
  ~Probe();
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  /// Cheap enough to call fifty times a second.
  [[nodiscard]] MemorySnapshot memory() const;
  /// The total time for which all tasks of this process's cgroup have stalled on memory. Never the host's figure, which
  /// also rises when a neighbour thrashes under a limit of its own.
  [[nodiscard]] std::optional<Duration> memory_stall() const;
  /// The least of the quotas and the affinity; may be a fraction.
  [[nodiscard]] double cpus() const;

  /// The folder of this process's memory cgroup, if that is of v2.
  [[nodiscard]] std::optional<std::string> own_v2_cgroup() const;
  /// The file in which that cgroup, of either version, counts the kernel's kills; see `oom_kills_in`.
  [[nodiscard]] std::string oom_counter() const;

 private:
  struct Paths;
  std::unique_ptr<Paths> paths_;
};

/// How many processes the kernel's OOM killer has ended, from the file that `Probe::oom_counter` names.
[[nodiscard]] std::optional<std::int64_t> oom_kills_in(const std::string& counter);

/// What a cgroup v2 holds that the kernel cannot reclaim.
[[nodiscard]] std::optional<Bytes> held_in_v2_cgroup(const std::string& folder);

}  // namespace queue
