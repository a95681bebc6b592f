// Whether a handler's processes can be started on this host. It is plain data, so that it can live in shared memory.
//
//   healthy --a start fails--> backing off --time, or a reload--> trial due --it is needed--> trial
//      ^                            ^                                 |                        | |
//      |                            +------------- the trial fails ---|------------------------+ |
//      +------------ not needed for a minute -------------------------+---- the trial works -----+
#pragma once

#include <array>
#include <string_view>

#include "core/units.hpp"

namespace queue {

struct HandlerHealth {
  int failures = 0;          ///< in a row. Processes that were started together count once
  bool is_shortage = false;  ///< the host lacked processes, descriptors or memory, so the handler is not at fault
  bool is_logged = false;
  Instant retry_at;
  Duration last_boot{};  ///< warm: how long the latest process took to read
  Duration boot_cpu{};   ///< warm: the CPU time that it used for that; zero until one has booted
  /// Warm: how long a process must outlive its first read before it gets a job. Some runtimes read at once and crash
  /// later in their start-up, and only a process that has no job can show that no job is to blame.
  Duration probation{};

  [[nodiscard]] bool is_failing() const { return failures > 0; }
  /// Whether the failure is too old to report, as no job has called for a trial.
  [[nodiscard]] bool is_stale(Instant now) const;

  void note_failure(bool was_trial, bool shortage, Instant now);
  void note_success();
  /// A reload may have brought the fix, so a trial is due at once and its failure is worth another line in the log.
  void note_reload(Instant now);
  /// A warm process has crashed this long after it became ready, with jobs, and before it had answered any.
  void note_early_crash(Duration lived);
};

/// Why a handler's latest start failed, cut to fit.
class FailureCause {
 public:
  void assign(std::string_view text);
  [[nodiscard]] std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<char, 1016> bytes_{};
};

}  // namespace queue
