// Supervisors that ran where this one runs. If one is provably dead, its jobs need not wait for its lease.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace queue {

/// Enough for another process with the same kernel, PID namespace and user to tell whether this one lives.
[[nodiscard]] std::string own_identity();

/// Whether the supervisor with this `own_identity` ran where this process does, and is gone.
[[nodiscard]] bool is_provably_dead(const std::string& identity);

class Neighbours {
 public:
  /// Remembers the supervisor only if its `own_identity` shows that it runs where this one does.
  void add(const std::string& id, const std::string& identity);

  struct Findings {
    std::vector<std::string> dead;  ///< supervisors that are gone with all that they started; each is told once
    bool some_dying = false;        ///< a dead supervisor's processes have just been killed, so look again shortly
  };
  [[nodiscard]] Findings look();

 private:
  struct Process {
    int pid = 0;
    std::int64_t birth = 0;
  };
  std::map<std::string, Process> known_;
};

}  // namespace queue
