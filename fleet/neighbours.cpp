#include "fleet/neighbours.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/core.h>

#include "core/json_reader.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"
#include "probe/kernel_text.hpp"
#include "process/proc_files.hpp"
#include "process/signal.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

/// A /proc that was mounted for another PID namespace numbers processes differently.
bool proc_is_ours() {
  std::array<char, 16> self{};
  return ::readlink("/proc/self", self.data(), self.size() - 1) > 0 && self.data() == std::to_string(::getpid());
}

/// Names the kernel, PID namespace and user of this process; empty if any is unknown. The host's name tells apart
/// machines that were cloned from one running snapshot.
std::string own_place() {
  struct stat pid_namespace {};
  utsname system{};
  if (!proc_is_ours() || ::uname(&system) != 0) return "";
  const std::string boot = read_kernel_file("/proc/sys/kernel/random/boot_id");
  if (boot.empty() || ::stat("/proc/self/ns/pid", &pid_namespace) != 0 || !birth_of(::getpid())) return "";
  return fmt::format("{} {} {} {}", trimmed(boot), pid_namespace.st_ino, ::getuid(), printable(system.nodename));
}

bool is_from_here(const JsonView& identity) {
  static const std::string here = own_place();
  return !here.empty() && identity["place"].text() == here;
}

/// A file that cannot be read, as when descriptors run out, proves nothing.
bool is_provably_gone(int pid, std::int64_t birth) {
  if (is_unused_pid(pid)) return true;
  const auto stat = stat_of(pid);
  return stat && (stat->state == 'Z' || stat->birth != birth);
}

/// Kills what the supervisor with this id had started. Returns whether any such process may be left.
bool kill_leftovers(const std::string& id) {
  const auto leftovers = [&] {
    auto pids = all_processes();
    std::erase_if(pids, [&](int pid) { return pid == ::getpid() || !lineage_of(pid).starts_with(id + "/"); });
    return pids;
  };
  return all_processes().empty() || signal_trees(leftovers, SIGKILL);
}

}  // namespace

std::string own_identity() {
  return JsonObject().add("place", own_place()).add("pid", ::getpid()).add("birth", birth_of(::getpid())).text();
}

bool is_provably_dead(const std::string& identity) {
  const auto said = JsonView::parse(identity);
  return is_from_here(said) && is_provably_gone(said["pid"].count(), said["birth"].integer());
}

void Neighbours::add(const std::string& id, const std::string& identity) {
  const auto said = JsonView::parse(identity);
  if (is_from_here(said)) known_[id] = {said["pid"].count(), said["birth"].integer()};
}

Neighbours::Findings Neighbours::look() {
  Findings findings;
  for (const auto& [id, process] : known_) {
    if (!is_provably_gone(process.pid, process.birth)) continue;
    if (kill_leftovers(id)) {
      findings.some_dying = true;
    } else {
      findings.dead.push_back(id);
    }
  }
  for (const auto& id : findings.dead) known_.erase(id);
  return findings;
}

}  // namespace queue
