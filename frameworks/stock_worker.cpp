#include "frameworks/stock_worker.hpp"

#include <fmt/core.h>

#include "config/worker_command.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "frameworks/injection.hpp"
#include "process/proc_files.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

std::optional<std::string> why_without_shim(Framework framework, int pid) {
  const std::string command_line = read_proc_file(fmt::format("/proc/{}/cmdline", pid));
  const auto command = parse_worker_command(framework, split(command_line, '\0'));
  if (!command) return std::nullopt;
  if (!command->flag_against_shim.empty())
    return fmt::format("take {} off its interpreter", excerpt(command->flag_against_shim));
  // Empty and unreadable differ here: the first is what `env -i` leaves.
  const auto environment = try_read_file(fmt::format("/proc/{}/environ", pid), max_proc_file_bytes);
  const auto missing = environment ? missing_injection(framework, split(*environment, '\0')) : std::string_view();
  if (missing.empty()) return std::nullopt;
  return fmt::format("a wrapper may add to {}, but must not clear or replace it", missing);
}

}  // namespace

std::optional<std::string> find_stock_worker(Framework framework, int pid) {
  for (const int each : with_descendants({pid})) {
    // An exec, an exit or a new title between the reads of one look makes the environment seem empty.
    if (!why_without_shim(framework, each)) continue;
    if (auto cause = why_without_shim(framework, each)) return cause;
  }
  return std::nullopt;
}

}  // namespace queue
