// Finds a framework's worker that a wrapper has started without the shim. It would take jobs by itself, past every
// limit.
#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"

namespace queue {

/// If the process or one below it is such a worker, what to mend. A worker that the application's own program starts
/// is not recognised, and neither is one that has changed its title or runs as another user.
[[nodiscard]] std::optional<std::string> find_stock_worker(Framework framework, int pid);

}  // namespace queue
