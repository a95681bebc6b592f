// A Laravel job: a serialised command, or a handler's name with data in JSON.
#pragma once

#include "frameworks/messages/message.hpp"

namespace queue {

/// Points into the message.
class LaravelMessage {
 public:
  explicit LaravelMessage(std::string_view message);

  [[nodiscard]] const MessageHead& head() const { return head_; }

  /// The root is "data": the properties of the mailable, notification or event that the command carries, if any, and
  /// then the command's own.
  [[nodiscard]] std::optional<std::string> argument(ArgumentPath path);

 private:
  MessageHead head_;
  std::string_view data_;
  std::string_view encoded_command_;
  std::optional<std::string> command_;
};

}  // namespace queue
