// What a job says of its progress, on stderr: a line for each change, or on a terminal one line that is redrawn.
#pragma once

#include <string>
#include <string_view>

namespace queue {

class JobProgress {
 public:
  JobProgress() = default;
  ~JobProgress() { erase(); }
  JobProgress(const JobProgress&) = delete;
  JobProgress& operator=(const JobProgress&) = delete;

  void show(std::string_view json);
  void erase();

 private:
  std::string last_;
  bool is_drawn_ = false;
};

}  // namespace queue
