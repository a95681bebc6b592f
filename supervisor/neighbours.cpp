#include "supervisor/neighbours.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "core/json_reader.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"
#include "probe/kernel_text.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

/// Empty if it cannot be told.
std::string own_place() {
  struct stat pid_namespace {};
  const std::string boot = read_kernel_file("/proc/sys/kernel/random/boot_id");
  if (boot.empty() || ::stat("/proc/self/ns/pid", &pid_namespace) != 0 || !birth_of(::getpid())) return "";
  return fmt::format("{} {} {}", trimmed(boot), pid_namespace.st_ino, ::getuid());
}

bool kill_leftovers(const std::string& id) {
  auto pids = all_processes();
  std::erase_if(pids, [&](int pid) { return pid == ::getpid() || !lineage_of(pid).starts_with(id + "/"); });
  return signal_trees(std::move(pids), SIGKILL);
}

}  // namespace

std::string own_identity() {
  return JsonObject().add("place", own_place()).add("pid", ::getpid()).add("birth", birth_of(::getpid())).text();
}

void Neighbours::add(const std::string& id, const std::string& identity) {
  static const std::string here = own_place();
  const auto said = JsonView::parse(identity);
  if (!here.empty() && said["place"].text() == here) known_[id] = {said["pid"].count(), said["birth"].integer()};
}

Neighbours::Findings Neighbours::look() {
  Findings findings;
  for (const auto& [id, process] : known_) {
    if (birth_of(process.pid) == process.birth) continue;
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
