// Where a process's cgroups are in the file system.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

enum class CgroupVersion : std::uint8_t { v1, v2 };

struct CgroupChain {
  CgroupVersion version = CgroupVersion::v2;
  std::vector<std::string> folders;  ///< the process's own, then each ancestor up to the mount point
  bool operator==(const CgroupChain&) const = default;
};

/// The cgroups of a controller such as "memory", from the texts of /proc/self/cgroup and /proc/self/mountinfo. On a
/// hybrid host, a controller that a v1 hierarchy holds is not in the v2 one. Without mountinfo, the usual mount
/// points are assumed.
[[nodiscard]] CgroupChain find_cgroups(std::string_view controller, std::string_view membership,
                                       std::string_view mountinfo);

}  // namespace queue
