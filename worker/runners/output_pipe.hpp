// A handler's stdout or stderr: passes the bytes on, and keeps the last of them for an error.
#pragma once

#include <string>
#include <string_view>

#include "process/pipes.hpp"
#include "worker/runners/output_allowance.hpp"

namespace queue {

class OutputPipe {
 public:
  using OnLeftOut = std::function<void(std::size_t bytes)>;

  /// Output that is for the log has `on_left_out`. It is read slowly while the log is congested, and a flood of it is
  /// passed on only in part.
  OutputPipe(EventLoop& loop, OwnedFd source, OnBytes on_bytes, OnLeftOut on_left_out);

  /// Whether any process can still write to the pipe.
  [[nodiscard]] bool has_writer() const;
  /// Delivers what has been written so far, and of a flood its end.
  void drain();
  void hold_while(std::function<bool()> must_wait) { reader_.hold_while(std::move(must_wait)); }
  void allow_for_a_job() { allowance_.add_for_a_job(); }

  /// Up to 2 KiB.
  [[nodiscard]] const std::string& tail() const { return tail_; }
  /// Drops from the tail what has been delivered.
  void clear_tail() { tail_.clear(); }
  /// Also keeps out of the tail what has been written and still waits in the pipe.
  void restart_tail();

 private:
  void deliver(std::string_view bytes);

  int descriptor_;
  OnBytes on_bytes_;
  OnLeftOut on_left_out_;
  OutputAllowance allowance_;
  std::size_t left_out_ = 0;  ///< since bytes were last passed on
  PipeReader reader_;
  std::string tail_;
  std::size_t bytes_to_skip_ = 0;
};

}  // namespace queue
