// The way to the store: finds the server, vets it, keeps the function library loaded, and calls it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "core/error.hpp"
#include "process/event_loop.hpp"
#include "redis/function_library.hpp"
#include "redis/server_facts.hpp"

namespace queue {

enum class StoreFault : std::uint8_t {
  unreachable,     ///< no answer, or LOADING, READONLY, BUSY and the like: worth repeating, and may have taken effect
  denied,          ///< a wrong password, a missing permission, a certificate that does not verify
  unfit,           ///< a server that is too old or may evict, or QUEUE_FORMAT
  awaits_upgrade,  ///< pools of an earlier release still have the namespace; worth repeating once they have gone
  full,            ///< QUEUE_FULL
  out_of_memory,   ///< Redis is at its maxmemory, and did not run the call
  input,           ///< QUEUE_INPUT; exits 2
  state,           ///< QUEUE_STATE: not found or in the wrong state; exits 1
  broken,          ///< any other error reply
};

/// The message is fit to show: it never has the password, nor the QUEUE_ prefix.
class StoreError : public Error {
 public:
  StoreError(StoreFault fault, const std::string& message);
  [[nodiscard]] StoreFault fault() const { return fault_; }

 private:
  StoreFault fault_;
};

/// What a function returned. Ours return a flat list of strings; a lone string or number is a list of one.
struct StoreReply {
  std::vector<std::string> parts;
  std::optional<StoreError> error;
};
using OnReply = std::function<void(StoreReply)>;

struct FactsReply {
  ServerFacts facts;
  std::optional<StoreError> error;
};

struct LinkOptions {
  bool starts_private_store = true;  ///< workers leave that to their supervisor
  Duration timeout = 5s;             ///< of silence, while connecting or awaiting a reply
};

/// Connects on first use, and again on the first use after a fault. It never repeats a call that may have taken
/// effect, and never pauses between tries: both are the caller's choice. It calls nothing once it is destroyed.
class Link {
 public:
  /// `library` must outlive the link. Throws InputError for a bad URL.
  Link(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary& library, LinkOptions options = {});
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  /// Calls `function`, which is named without the library's prefix, on the namespace. Replies come in the order of the
  /// calls, never from within `call`.
  void call(std::string_view function, const std::vector<std::string>& arguments, OnReply on_reply);

  /// Like `call`, for arguments that are too large to be copied into a list.
  void call_with_views(std::string_view function, std::span<const std::string_view> arguments, OnReply on_reply);

  /// Like `call`, but the reply also waits for `redis.wait_replicas`. Too few replicas for a number is `unreachable`.
  /// For "auto" it is a warning, after which this link waits no more.
  void call_replicated(std::string_view function, const std::vector<std::string>& arguments, OnReply on_reply);

  /// Listens to the channel {namespace}:`topic` on a connection of its own, which it keeps up by itself, half-open
  /// connections and failovers included. `on_listening` fires each time that is (re)established, since messages
  /// may have been missed. One topic a Link.
  void subscribe(std::string_view topic, std::function<void(std::string_view)> on_message, Action on_listening);

  /// Asks the server about itself, for a diagnosis. One that is unfit gives the same error as a call would.
  void inspect(std::function<void(FactsReply)> on_facts);

  /// Like `inspect`, but cheap: it finds only `clients` and `max_clients`.
  void count_clients(std::function<void(FactsReply)> on_facts);

  /// For logs: "redis://host:6379/0" or "the private store in /srv/app/.queue".
  [[nodiscard]] std::string describe() const;

 private:
  class Session;
  std::shared_ptr<Session> session_;
};

/// The pause before the next try after `failures` in a row: doubling from 50 ms to 1 s, with jitter.
[[nodiscard]] Duration reconnect_pause(int failures);

}  // namespace queue
