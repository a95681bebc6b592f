#include "probe/cgroup_paths.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <optional>

#include "core/text.hpp"

namespace queue {
namespace {

struct Membership {
  CgroupVersion version;
  std::string_view path;
};

struct CgroupMount {
  std::string root;  ///< the cgroup that the mount point shows
  std::string point;
};

bool lists(std::string_view with_commas, std::string_view word) {
  const auto words = split(with_commas, ',');
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Lines are `id:controllers:path`, and the path may have colons of its own.
std::optional<Membership> membership_of(std::string_view controller, std::string_view text) {
  std::optional<Membership> unified;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || !fields[2].starts_with('/') || line.size() > PATH_MAX) continue;
    const std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (lists(fields[1], controller)) return Membership{CgroupVersion::v1, path};
    if (fields[0] == "0" && fields[1].empty()) unified = {CgroupVersion::v2, path};
  }
  return unified;
}

/// mountinfo writes space, tab, newline and backslash as \ and three octal digits.
std::string without_octal_escapes(std::string_view field) {
  std::string path;
  while (!field.empty()) {
    unsigned char byte = 0;
    const bool escaped = field.size() >= 4 && field[0] == '\\' &&
                         std::from_chars(field.data() + 1, field.data() + 4, byte, 8).ptr == field.data() + 4;
    path += escaped ? static_cast<char>(byte) : field[0];
    field.remove_prefix(escaped ? 4 : 1);
  }
  return path;
}

/// Lines are `id parent device root point options [tags...] - type source options`.
std::vector<CgroupMount> mounts_of(std::string_view controller, CgroupVersion version, std::string_view mountinfo) {
  std::vector<CgroupMount> mounts;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string_view::npos) continue;
    const auto place = split(line.substr(0, dash), ' ');
    const auto kind = split(line.substr(dash + 3), ' ');
    const bool holds_controller = version == CgroupVersion::v2
                                      ? kind.front() == "cgroup2"
                                      : kind.front() == "cgroup" && lists(kind.back(), controller);
    if (place.size() < 5 || !holds_controller) continue;
    CgroupMount mount{without_octal_escapes(place[3]), without_octal_escapes(place[4])};
    // A later mount hides an earlier one at the same point.
    std::erase_if(mounts, [&](const CgroupMount& earlier) { return earlier.point == mount.point; });
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

/// The part of `path` below `root`: empty, or starting with a slash.
std::optional<std::string_view> path_below(std::string_view root, std::string_view path) {
  if (root.ends_with('/')) root.remove_suffix(1);
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!path.starts_with(root)) return std::nullopt;
  path.remove_prefix(root.size());
  // ".." is how the kernel names a cgroup outside this process's cgroup namespace.
  if ((!path.empty() && path[0] != '/') || path == "/.." || path.starts_with("/../")) return std::nullopt;
  return path;
}

std::vector<std::string> folders_up_to(const std::string& point, std::string_view below) {
  std::vector<std::string> folders;
  for (; !below.empty(); below = below.substr(0, below.rfind('/'))) folders.push_back(point + std::string(below));
  folders.push_back(point);
  return folders;
}

}  // namespace

CgroupChain find_cgroups(std::string_view controller, std::string_view membership, std::string_view mountinfo) {
  const Membership member = membership_of(controller, membership).value_or(Membership{CgroupVersion::v2, "/"});
  std::vector<CgroupMount> mounts = mounts_of(controller, member.version, mountinfo);
  if (mounts.empty()) {
    const std::string usual = "/sys/fs/cgroup";
    mounts.push_back({"/", member.version == CgroupVersion::v2 ? usual : usual + '/' + std::string(controller)});
  }
  CgroupChain chain{.version = member.version};
  for (const CgroupMount& mount : mounts) {
    const auto below = path_below(mount.root, member.path);
    if (!below) continue;
    // The mount that shows the most ancestors shows the most limits.
    auto folders = folders_up_to(mount.point, *below);
    if (folders.size() > chain.folders.size()) chain.folders = std::move(folders);
  }
  // A container whose cgroup namespace and mount disagree on names still has its own cgroup at the mount point.
  if (chain.folders.empty()) chain.folders.push_back(mounts.front().point);
  return chain;
}

}  // namespace queue
