#include "probe/runnable.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "core/text.hpp"
#include "probe/kernel_text.hpp"

namespace queue {
namespace {

struct TaskStat {
  bool is_runnable = false;
  bool has_other_threads = false;
};

TaskStat task_stat_in(const std::string& folder) {
  constexpr std::size_t threads_field = 17;  // counted from the state, which follows the name
  const std::string stat = read_kernel_file(folder + "/stat");
  const auto name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return {};
  const auto fields = split(std::string_view(stat).substr(name_end + 2), ' ');
  if (fields.size() <= threads_field) return {};
  return {fields[0] == "R", fields[threads_field] != "1"};
}

}  // namespace

int runnable_threads_of(const std::vector<int>& pids, const std::string& root) {
  int count = 0;
  for (const int pid : pids) {
    const std::string folder = fmt::format("{}/proc/{}", root, pid);
    if (const TaskStat first = task_stat_in(folder); !first.has_other_threads) {
      count += first.is_runnable ? 1 : 0;
      continue;
    }
    std::error_code error;
    for (std::filesystem::directory_iterator task(folder + "/task", error); task != end(task); task.increment(error))
      count += task_stat_in(task->path()).is_runnable ? 1 : 0;
  }
  return count;
}

}  // namespace queue
