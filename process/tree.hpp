// Processes as /proc shows them. One that is gone simply has nothing to show.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

/// In the environment of each worker ("SUPERVISOR/WORKER/") and handler ("SUPERVISOR/WORKER/PROCESS/"). Descendants
/// inherit it, so it tells whose they are even after they have left their session and lost their parent.
inline constexpr std::string_view lineage_variable = "QUEUE_LINEAGE";

[[nodiscard]] std::vector<int> all_processes();
[[nodiscard]] std::vector<int> children_of(int pid);
/// The roots and all below them.
[[nodiscard]] std::vector<int> with_descendants(std::vector<int> roots);

/// Empty if it has none.
[[nodiscard]] std::string lineage_of(int pid);

/// Descendants inherit it whatever they do to their environment and session. 0 if it is unknown.
[[nodiscard]] int oom_adjustment_of(int pid);

/// When it started, in ticks since boot, which tells it from a later one with its pid. Nothing once it has exited.
[[nodiscard]] std::optional<std::int64_t> birth_of(int pid);

/// Signals the roots and all below them. Returns whether any of them was still alive.
bool signal_trees(std::vector<int> roots, int signal);

}  // namespace queue
