// From the config to a connection that is ready for calls, wherever the store is just now.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/redis_url.hpp"
#include "redis/cluster_nodes.hpp"
#include "redis/connection.hpp"
#include "redis/embedded/private_store.hpp"
#include "redis/handshake.hpp"
#include "redis/link.hpp"
#include "redis/sentinels.hpp"

namespace queue {

/// The key that every function call declares, and the start of all others.
[[nodiscard]] std::string namespace_key(const RedisConfig& redis);

class Dialer {
 public:
  /// These callbacks may close and open the Dialer, but not destroy it.
  struct Events {
    Action on_ready;
    std::function<void(const StoreError&)> on_lost;  ///< while opening, or later
  };

  /// Without a library the server is not taken for a store, and need only be a primary.
  /// Throws InputError for a bad URL or TLS file.
  Dialer(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary* library, LinkOptions options, Events events);

  /// Does nothing when it is already open or opening.
  void open();
  void close();
  /// The node of a Cluster to dial next.
  void prefer(const HostPort& node) { cluster_.prefer(node); }
  [[nodiscard]] const HostPort& place() const { return place_; }
  /// Null until it is ready.
  [[nodiscard]] RedisConnection* connection() const { return ready_ ? connection_.get() : nullptr; }

  [[nodiscard]] const std::string& describe() const { return description_; }
  /// Set while the connection is to a server whose library could not be replaced.
  [[nodiscard]] const std::optional<Objection>& objection() const { return objection_; }
  /// How many the server had on connecting; 0 where INFO is not allowed.
  [[nodiscard]] std::int64_t replicas() const { return replicas_; }
  [[nodiscard]] StoreError explain(StoreRefusal refusal) const;

 private:
  void dial_private_store();
  void await_private_store(const StoreRefusal& refusal);
  void dial(const HostPort& place);
  void connect(RedisEndpoint endpoint);
  void greeted(const Greeting& greeting);
  void watch_for_failover();
  void refused(const StoreRefusal& refusal);
  void give_up(const StoreRefusal& refusal);

  EventLoop& loop_;
  const FunctionLibrary* library_;
  LinkOptions options_;
  Events events_;
  RedisUrl url_;
  std::optional<TlsConfig> tls_;
  std::string key_;
  std::string description_;

  std::unique_ptr<PrivateStore> private_store_;
  std::unique_ptr<Sentinels> sentinels_;
  ClusterNodes cluster_;

  bool open_ = false;
  bool ready_ = false;
  bool warned_unvetted_ = false;
  int redirections_ = 0;
  std::int64_t replicas_ = 0;
  std::optional<Objection> objection_;
  Instant private_store_deadline_;
  Duration private_store_pause_{};
  HostPort place_;
  std::unique_ptr<RedisConnection> connection_;
  Timer timer_;
};

}  // namespace queue
