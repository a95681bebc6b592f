// The memory that a set of processes holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace queue {

struct ProcessMemory {
  Bytes held;             ///< what the kernel cannot reclaim: anonymous and shared memory
  Bytes mapped;           ///< mapped files, which it can reclaim: the largest figure of any one process
  bool stirring = false;  ///< one of the processes is running or stopped, or waits for a CPU or a disk
  Bytes anonymous;        ///< as `anonymous_memory_of` gives it
};

/// Pages that the processes share after a fork count once. Parents come before their children in `pids`. A process
/// that has exited holds nothing; if `root`/proc cannot tell, as when descriptors have run out, there is no value.
[[nodiscard]] std::optional<ProcessMemory> memory_of(const std::vector<int>& pids, const std::string& root = "");

/// Whether the process is between vfork and exec, where the memory that it shows is its parent's.
[[nodiscard]] bool borrows_memory(int pid, const std::string& root = "");

/// A quick figure for telling growth: it counts a page for each process that has it, and leaves shared memory out.
[[nodiscard]] Bytes anonymous_memory_of(const std::vector<int>& pids);

/// The most that this process has ever had resident.
[[nodiscard]] Bytes own_peak_resident();

}  // namespace queue
