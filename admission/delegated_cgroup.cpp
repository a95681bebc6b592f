#include "admission/delegated_cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/file.hpp"
#include "core/log.hpp"
#include "core/owned_fd.hpp"
#include "core/text.hpp"
#include "probe/kernel_text.hpp"
#include "probe/probe.hpp"

namespace queue {
namespace {

constexpr std::array child_cgroups{"/supervisor", "/workers"};

bool write_cgroup_file(const std::string& path, std::string_view text) {
  const OwnedFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_whole(file.get(), text) == 0;
}

/// systemd sets both attributes for Delegate=yes, and only root may read the second.
bool is_delegated(const std::string& folder) {
  return std::ranges::any_of(std::array{"user.delegate", "trusted.delegate"}, [&](const char* attribute) {
    char value = 0;
    return ::getxattr(folder.c_str(), attribute, &value, 1) == 1 && value == '1';
  });
}

bool has_controller(const std::string& folder, std::string_view controller) {
  const std::string listed = read_kernel_file(folder + "/cgroup.controllers");
  const auto words = split(trimmed(listed), ' ');
  return std::ranges::find(words, controller) != words.end();
}

/// It takes several rounds if a process forks meanwhile.
void move_processes(const std::string& from, const std::string& to) {
  constexpr int max_rounds = 10;
  for (int round = 0; round < max_rounds; ++round) {
    const std::string pids = read_kernel_file(from + "/cgroup.procs");
    if (pids.empty()) return;
    for (const std::string_view pid : split(trimmed(pids), '\n')) write_cgroup_file(to + "/cgroup.procs", pid);
  }
}

}  // namespace

DelegatedCgroup::DelegatedCgroup(const std::optional<std::string>& folder) : folder_(folder.value_or("")) {
  // A container can see the mark of its own cgroup on a mount that is read-only.
  if (!folder || !is_delegated(folder_) || !has_controller(folder_, "memory") || ::access(folder_.c_str(), W_OK) != 0)
    return;
  if (divide()) {
    workers_ = folder_ + "/workers";
    return;
  }
  log::warn("cannot use the delegated cgroup", {{"folder", folder_}, {"error", std::strerror(errno)}});
  reunite();
}

DelegatedCgroup::~DelegatedCgroup() {
  if (workers_) reunite();
}

/// A cgroup can give a controller to its children only when it has no process of its own.
bool DelegatedCgroup::divide() {
  for (const char* child : child_cgroups) {
    if (::mkdir((folder_ + child).c_str(), 0755) != 0 && errno != EEXIST) return false;
  }
  move_processes(folder_, folder_ + "/supervisor");
  if (!write_cgroup_file(folder_ + "/cgroup.subtree_control", "+memory")) return false;
  // The children then have equal claims on the CPUs, so no number of jobs can starve the supervisor.
  if (has_controller(folder_, "cpu")) write_cgroup_file(folder_ + "/cgroup.subtree_control", "+cpu");
  return true;
}

void DelegatedCgroup::reunite() const {
  write_cgroup_file(folder_ + "/cgroup.subtree_control", "-memory -cpu");
  for (const char* child : child_cgroups) {
    move_processes(folder_ + child, folder_);
    ::rmdir((folder_ + child).c_str());
  }
}

/// Runtimes such as the JVM size themselves by the limits of their own cgroup, and do not look at its parent.
void DelegatedCgroup::mirror_limits(const std::string& workers) const {
  for (const char* file : {"/memory.max", "/cpu.max"}) {
    const std::string limit = read_kernel_file(folder_ + file);
    if (limit != read_kernel_file(workers + file)) write_cgroup_file(workers + file, limit);
  }
}

void DelegatedCgroup::throttle_after(std::optional<Bytes> room) {
  if (!workers_) return;
  mirror_limits(*workers_);
  const auto held = room ? held_in_v2_cgroup(*workers_) : std::nullopt;
  const auto high = room && held ? std::optional(*held + std::max(*room, {})) : std::nullopt;
  const Bytes tolerance = std::max(room.value_or(Bytes{}) / 32, 1_MiB);
  if (high && high_ ? *high < *high_ + tolerance && *high_ < *high + tolerance : high == high_) return;
  if (write_cgroup_file(*workers_ + "/memory.high", high ? std::to_string(high->count) : "max")) high_ = high;
}

bool join_cgroup(const std::string& folder) { return write_cgroup_file(folder + "/cgroup.procs", "0"); }

}  // namespace queue
