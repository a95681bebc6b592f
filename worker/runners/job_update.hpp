// What a handler says of a job that is still running.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace queue {

inline constexpr std::size_t max_progress_bytes = 2048;
inline constexpr std::size_t max_job_log_bytes = 2048;

struct JobUpdate {
  std::optional<std::string> progress;  ///< JSON on one line
  std::optional<std::string> log;
};

}  // namespace queue
