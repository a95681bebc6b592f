// The memory that a set of processes holds.
#pragma once

#include <vector>

#include "core/units.hpp"

namespace queue {

struct ProcessMemory {
  Bytes held;             ///< what the kernel cannot reclaim: anonymous and shared memory
  Bytes mapped;           ///< files in memory, which it can; of the process that has most
  bool stirring = false;  ///< one of them is running, or waiting for a CPU or a disk
};

/// Pages that the processes share after a fork count once. Parents come before their children.
[[nodiscard]] ProcessMemory memory_of(const std::vector<int>& pids);

/// The most that this process has ever had resident.
[[nodiscard]] Bytes own_peak_resident();

}  // namespace queue
