// A handler's process, from its start until its output has been read and its descendants have been ended.
#pragma once

#include <optional>

#include "worker/runners/boot_words.hpp"
#include "worker/runners/outcomes.hpp"
#include "worker/runners/output_pipe.hpp"

namespace queue {

class HandlerProcess {
 public:
  /// Stands in `Launch::descriptors` for stdout and stderr, whose pipes are made here.
  static constexpr int output = -1;

  struct Listener {
    OnBytes on_stdout;  ///< if empty, stdout goes to the log like stderr
    Action on_stderr;   ///< may be empty
    std::function<void(const ProcessEnd&)> on_end;
  };

  /// Takes `tracked` over, unless it throws LaunchError. Log lines name `job`, if there is one.
  HandlerProcess(RunnerContext& context, const Handler& handler, TrackedProcess& tracked, Launch launch,
                 std::string job, Listener listener);

  /// Sends the whole process tree TERM, and KILL after `grace`.
  void end(Duration grace);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] TrackedProcess& tracked() const { return tracked_; }
  [[nodiscard]] OutputPipe& stdout_pipe() { return *stdout_; }
  [[nodiscard]] OutputPipe& stderr_pipe() { return *stderr_; }
  /// The process itself has exited. `on_end` may still be waiting for its descendants.
  [[nodiscard]] bool has_exited() const { return exit_.has_value(); }
  /// Whether the process has exited by itself, and the wait for the end of its output will be over within `span`.
  [[nodiscard]] bool is_over_within(Duration span) const;

  /// Keeps output out of the log until `release_log`, so that each trial of a failing handler does not repeat it.
  void hold_log() { held_lines_.emplace(); }
  void release_log();
  /// What a warm process has written, if a stack trace in it was cut. `release_log` ends the boot.
  [[nodiscard]] std::optional<std::string> boot_words() const {
    return boot_words_ ? boot_words_->shortened() : std::nullopt;
  }

 private:
  void log_line(std::string_view line);
  void log_gap(LineSplitter& lines, std::size_t bytes);
  bool signal_family(int signal);
  void exited(const Exit& exit);
  void await_output();
  void await_family();
  /// Completes `end` with the last figures of the process, and with whether the kernel killed it.
  void untrack(ProcessEnd& end);

  RunnerContext& context_;
  const Handler& handler_;
  TrackedProcess& tracked_;
  std::string job_;
  std::string lineage_;
  Listener listener_;
  LineSplitter stdout_lines_;
  LineSplitter stderr_lines_;
  std::optional<OutputPipe> stdout_;
  std::optional<OutputPipe> stderr_;
  std::optional<std::vector<std::string>> held_lines_;
  std::optional<BootWords> boot_words_;
  int pid_ = 0;
  std::optional<Exit> exit_;
  Instant exited_at_;
  bool output_outlived_it_ = false;
  std::optional<Instant> kill_at_;
  Timer timer_;
};

}  // namespace queue
