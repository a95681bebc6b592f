#include "process/proc_files.hpp"

#include <dirent.h>

#include <charconv>
#include <memory>

#include <fmt/core.h>

#include "core/file.hpp"
#include "core/text.hpp"

namespace queue {

std::string read_proc_file(const std::string& path) { return try_read_file(path, max_proc_file_bytes).value_or(""); }

std::optional<std::int64_t> leading_number(std::string_view text) {
  std::int64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

std::vector<PidFolder> pid_folders_in(const std::string& path) {
  std::vector<PidFolder> folders;
  // std::filesystem would need a stat call for each inode.
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (const auto pid = leading_number(entry->d_name)) folders.push_back({static_cast<int>(*pid), entry->d_ino});
  }
  return folders;
}

std::optional<ProcessStat> stat_of(int pid, const std::string& root) {
  constexpr std::size_t start_time_field = 19;  // counted from the state, which follows the name
  const std::string stat = read_proc_file(fmt::format("{}/proc/{}/stat", root, pid));
  const auto name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(stat).substr(name_end + 2), ' ');
  if (fields.size() <= start_time_field || fields[0].empty()) return std::nullopt;
  const auto parent = leading_number(fields[1]);
  const auto birth = leading_number(fields[start_time_field]);
  if (!parent || !birth) return std::nullopt;
  return ProcessStat{fields[0][0], static_cast<int>(*parent), *birth};
}

}  // namespace queue
