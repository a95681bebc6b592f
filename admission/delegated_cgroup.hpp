// The two children that a supervisor makes in a cgroup v2 that was delegated to it: `workers`, where the kernel slows
// growth past a mark, and `supervisor`, which stays quick meanwhile. No other cgroup is ever made or changed.
#pragma once

#include <optional>
#include <string>

#include "core/units.hpp"

namespace queue {

class DelegatedCgroup {
 public:
  /// Does nothing unless `folder` is marked as delegated and has the memory controller.
  explicit DelegatedCgroup(const std::optional<std::string>& folder);
  /// Leaves the cgroup as it was found.
  ~DelegatedCgroup();
  DelegatedCgroup(const DelegatedCgroup&) = delete;
  DelegatedCgroup& operator=(const DelegatedCgroup&) = delete;

  /// The folder of the child for workers and their handlers, if there is one.
  [[nodiscard]] const std::optional<std::string>& workers() const { return workers_; }

  /// Has the kernel slow the workers' child once it has grown by `room`, or never.
  void throttle_after(std::optional<Bytes> room);

 private:
  [[nodiscard]] bool divide();
  void reunite() const;
  void mirror_limits(const std::string& workers) const;

  std::string folder_;
  std::optional<std::string> workers_;
  std::optional<Bytes> high_;
};

/// Moves this process into the cgroup. Returns whether that worked.
bool join_cgroup(const std::string& folder);

}  // namespace queue
