// Recognises the command line by which Ruby, Python or PHP runs a framework's worker.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "config/config.hpp"

namespace queue {

struct WorkerCommand {
  /// The interpreter's flag by which it would not load our shim, if it has one.
  std::string_view flag_against_shim;
};

/// Nothing unless `words` are the interpreter, its flags, and the framework's own program with its arguments.
[[nodiscard]] std::optional<WorkerCommand> parse_worker_command(Framework framework,
                                                                std::span<const std::string_view> words);

}  // namespace queue
