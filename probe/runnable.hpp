// How many threads want a CPU at this moment.
#pragma once

#include <string>
#include <vector>

namespace queue {

/// The threads of these processes that run or wait for a CPU. Unlike CPU time, this does not fall when the host is
/// crowded. A process that cannot be read counts as none.
[[nodiscard]] int runnable_threads_of(const std::vector<int>& pids, const std::string& root = "");

}  // namespace queue
