// The files of /proc that say how processes are related.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

inline constexpr std::size_t max_proc_file_bytes = std::size_t{4} << 20;

/// The file's text; empty if it cannot be read.
[[nodiscard]] std::string read_proc_file(const std::string& path);

/// The number that `text` starts with.
[[nodiscard]] std::optional<std::int64_t> leading_number(std::string_view text);

struct PidFolder {
  int pid = 0;
  std::uint64_t inode = 0;  ///< a later process with the same pid gets another
};

/// The entries of /proc, or of /proc/PID/task, whose names are numbers.
[[nodiscard]] std::vector<PidFolder> pid_folders_in(const std::string& path);

struct ProcessStat {
  char state = 'R';
  int parent = 0;
  std::int64_t birth = 0;  ///< in ticks since boot
};

/// From `root`/proc/PID/stat. Nothing if the process is gone or the file cannot be read.
[[nodiscard]] std::optional<ProcessStat> stat_of(int pid, const std::string& root = "");

}  // namespace queue
