// The store for a command that waits for each reply.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "process/event_loop.hpp"
#include "redis/link.hpp"

namespace queue {

using Parts = std::vector<std::string>;

/// A call is repeated through an outage for some seconds, or only for a moment if the store has never answered.
/// A call that Redis refuses for memory is repeated while records can give way. A fault is thrown as StoreError.
class Client {
 public:
  explicit Client(const RedisConfig& redis, LinkOptions options = {});

  /// For a function that is safe to repeat as it is.
  Parts call(std::string_view function, const Parts& arguments = {});
  /// For a function that takes CLIENT NUMBER before these arguments, and so takes effect once.
  Parts call_once(std::string_view function, Parts arguments);
  /// The same, and the reply waits for `redis.wait_replicas`.
  Parts call_once_replicated(std::string_view function, Parts arguments);

  /// Lets the store do what has fallen due, so that what is read next is true even with no supervisor running.
  void catch_up();

  void rest(Duration span);

  /// Makes every later call fail at the first fault, for a caller that has its own way to wait.
  void stop_repeating() { patience_ = {}; }

  [[nodiscard]] EventLoop& loop() { return loop_; }
  [[nodiscard]] Link& link() { return link_; }

 private:
  using Send = decltype(&Link::call);
  StoreReply send_once(Send send, std::string_view function, const Parts& arguments);
  /// Has a full Redis delete some of its oldest records. False once there are none, or if it could not be asked.
  bool make_room();
  /// For the refusal of a full Redis: what dead jobs hold, as they never give way.
  std::string note_on_dead_jobs();
  Parts repeat(Send send, std::string_view function, const Parts& arguments);
  Parts repeat_numbered(Send send, std::string_view function, Parts arguments);

  EventLoop loop_;
  Link link_;
  std::string name_;
  std::int64_t last_number_ = 0;
  Duration patience_;
  bool reached_ = false;
};

}  // namespace queue
