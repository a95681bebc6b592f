// A Celery task of protocol 1 or 2, in the envelope of kombu's Redis transport.
#pragma once

#include "frameworks/messages/message.hpp"

namespace queue {

/// Points into the message.
class CeleryMessage {
 public:
  explicit CeleryMessage(std::string_view message);

  [[nodiscard]] const MessageHead& head() const { return head_; }

  /// The root is "args" or "kwargs". Only a body of plain JSON has any.
  [[nodiscard]] std::optional<std::string> argument(ArgumentPath path);

 private:
  /// Decoded at the first call; empty unless it is plain JSON.
  std::string_view body();

  MessageHead head_;
  std::string_view encoded_body_;
  std::string_view properties_;
  bool is_plain_json_ = false;
  std::optional<std::string> body_;
};

}  // namespace queue
