// Plain commands on a Redis that need not be the store, and whose keys may lie in any Cluster slots.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "redis/link.hpp"

namespace queue {

/// Connects on first use, and again on the first use after a fault. It repeats only a command that a Cluster node has
/// redirected. It calls nothing from within `send`, or once it is destroyed.
class PlainLink {
 public:
  /// Throws InputError for a bad URL or TLS file. `timeout` is of silence.
  PlainLink(EventLoop& loop, const RedisConfig& redis, Duration timeout = 5s);
  ~PlainLink();
  PlainLink(const PlainLink&) = delete;
  PlainLink& operator=(const PlainLink&) = delete;

  /// `key` decides which node of a Cluster gets the command. With none, that is the node of the URL.
  void send(const std::string& key, const std::vector<std::string>& words, OnReply on_reply);

  /// For logs, without the password.
  [[nodiscard]] std::string describe() const;

 private:
  class Nodes;
  std::shared_ptr<Nodes> nodes_;
};

/// A name that starts with `kind` and that a Cluster keeps in the slot of `key`.
[[nodiscard]] std::string key_beside(std::string_view kind, const std::string& key);

}  // namespace queue
