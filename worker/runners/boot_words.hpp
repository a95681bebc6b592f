// The end of what a process wrote while it booted, with each stack trace cut to its first frame. Ruby, PHP and Java
// print the cause ahead of the frames, which would push it out of a plain tail.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace queue {

class BootWords {
 public:
  void add(std::string_view line);

  /// Up to 2 KiB, or nothing if no frame was left out.
  [[nodiscard]] std::optional<std::string> shortened() const;

 private:
  std::string text_;
  bool is_in_trace_ = false;
  bool is_shortened_ = false;
};

}  // namespace queue
