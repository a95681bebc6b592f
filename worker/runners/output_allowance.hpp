// How much of one process's output goes to the log, so that a flood costs its worker little CPU.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/units.hpp"

namespace queue {

/// A burst is logged whole. After it the allowance grows back steadily, and what exceeds it is left out.
class OutputAllowance {
 public:
  /// The start of `bytes` that may be logged. It is all of them, or ends with a line.
  [[nodiscard]] std::string_view take(std::string_view bytes, Instant now);
  /// A warm process may write a few lines for each job, however quick its jobs are.
  void add_for_a_job();
  /// Whether output is being left out.
  [[nodiscard]] bool is_spent() const { return is_spent_; }

 private:
  Duration spent_{};  ///< the time that the allowance needs to be whole again
  Instant taken_at_;
  bool is_spent_ = false;
};

}  // namespace queue
