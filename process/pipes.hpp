// Pipes and sockets to other processes, never blocking. An action may not destroy the object that calls it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/owned_fd.hpp"
#include "process/event_loop.hpp"

namespace queue {

/// `ours` does not block; `theirs` is for the child. These throw LaunchError.
struct PipeEnds {
  OwnedFd ours;
  OwnedFd theirs;
};
[[nodiscard]] PipeEnds pipe_from_child();
[[nodiscard]] PipeEnds pipe_to_child();
[[nodiscard]] PipeEnds socket_to_child();

using OnBytes = std::function<void(std::string_view)>;

class PipeReader {
 public:
  /// While `congested` holds, it empties the pipe only every few milliseconds.
  PipeReader(EventLoop& loop, OwnedFd source, OnBytes on_bytes, Action on_end = {},
             std::function<bool()> congested = {});

  /// Delivers what has been written so far, without waiting for the end, which a stray descendant could put off.
  void drain();
  /// While `must_wait` holds, only `drain` reads.
  void hold_while(std::function<bool()> must_wait) { must_wait_ = std::move(must_wait); }

 private:
  void wait();
  void rest();
  /// Returns how much it read; 0 if there is nothing now or ever.
  std::size_t read_some();

  EventLoop& loop_;
  OwnedFd source_;
  Watch watch_;
  std::optional<Timer> rest_;
  OnBytes on_bytes_;
  Action on_end_;
  std::function<bool()> congested_;
  std::function<bool()> must_wait_;
  bool ended_ = false;
};

/// Once the reader has gone, whatever is written is dropped.
class PipeWriter {
 public:
  PipeWriter(EventLoop& loop, OwnedFd sink) : loop_(loop), sink_(std::move(sink)) {}

  /// Append to this, then flush.
  [[nodiscard]] std::string& buffer() { return buffer_; }
  void flush();
  /// Closes the pipe once all is written.
  void finish();
  /// How many of the bytes written the reader has not read. Once the pipe is closed, those still in it are left out.
  [[nodiscard]] std::size_t unread() const;

 private:
  EventLoop& loop_;
  OwnedFd sink_;
  std::optional<Watch> watch_;  ///< most writes fit at once, and need none
  std::string buffer_;
  std::size_t written_ = 0;
  std::size_t dropped_ = 0;
  bool waiting_ = false;
  bool finishing_ = false;
};

/// Cuts a stream into lines. One longer than `limit` comes in pieces, each but the last with `whole` false.
class LineSplitter {
 public:
  LineSplitter(std::size_t limit, std::function<void(std::string_view line, bool whole)> on_line)
      : limit_(limit), on_line_(std::move(on_line)) {}

  void feed(std::string_view bytes);
  /// Delivers a last line that has no newline.
  void finish();
  /// How much of a line has come so far.
  [[nodiscard]] std::size_t pending() const { return partial_.size(); }

 private:
  void deliver_partial(bool whole);

  std::size_t limit_;
  std::function<void(std::string_view, bool)> on_line_;
  std::string partial_;
};

}  // namespace queue
