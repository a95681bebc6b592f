// A Sidekiq job, which may wrap an ActiveJob.
#pragma once

#include "frameworks/messages/message.hpp"

namespace queue {

/// Points into the message.
class SidekiqMessage {
 public:
  explicit SidekiqMessage(std::string_view message);

  [[nodiscard]] const MessageHead& head() const { return head_; }

  /// The root is "args", or "kwargs" for a hash that ends them.
  [[nodiscard]] std::optional<std::string> argument(ArgumentPath path) const;

 private:
  MessageHead head_;
  std::string_view args_;
};

}  // namespace queue
