// Writes the latest progress of a worker's jobs to the store, in a few calls a second however often handlers speak.
#pragma once

#include <string>
#include <vector>

#include "core/by_name.hpp"
#include "redis/link.hpp"

namespace queue {

class ProgressWriter {
 public:
  ProgressWriter(EventLoop& loop, Link& link, const std::string& supervisor, int worker)
      : link_(link), caller_{supervisor, std::to_string(worker)}, pause_(loop) {}

  void note(const std::string& job, std::string progress);
  /// The job's attempt is over.
  void forget(const std::string& job);

 private:
  void write();

  Link& link_;
  std::vector<std::string> caller_;
  ByName<std::string> unsent_;  ///< by job, like the next
  ByName<std::string> under_way_;
  std::string last_sent_;  ///< the next call goes on after this job, so that each gets its turn
  Timer pause_;
  bool is_idle_ = true;  ///< there is neither a call nor the pause after one
};

}  // namespace queue
