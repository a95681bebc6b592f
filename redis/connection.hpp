// One connection to one Redis: pairs replies with commands, and gives up on silence.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "redis/refusal.hpp"
#include "redis/resp.hpp"
#include "redis/stream.hpp"

namespace queue {

/// Calls nothing from within its own methods, after `on_lost`, or once destroyed, which any callback may do.
class RedisConnection {
 public:
  using OnResp = std::function<void(Resp)>;

  RedisConnection(EventLoop& loop, RedisEndpoint endpoint, Duration timeout, std::function<void(StoreRefusal)> on_lost);

  void send(WireBytes command, OnResp on_reply);
  void send(std::string command, OnResp on_reply);
  /// Sends encoded commands in one write, and hands over their replies together.
  void send_all(const std::vector<std::string>& commands, std::function<void(std::vector<Resp>)> on_replies);

  /// Runs `action` after a pause, unless the connection is destroyed first. One at a time.
  void after(Duration pause, Action action) { pause_.after(pause, std::move(action)); }

  /// From now on, what is published to this connection goes here.
  void expect_messages(std::function<void(std::string)> on_message) { on_message_ = std::move(on_message); }

 private:
  struct Awaited {
    OnResp on_reply;
    std::uint64_t sent_after_bytes = 0;
  };

  void enqueue(WireBytes bytes);
  void await(OnResp on_reply);
  void read(std::string_view bytes);
  void written(std::size_t size);
  void check_silence_in(Duration delay);
  void check_silence(Instant due);
  void lose(StoreRefusal refusal);

  Duration timeout_;
  std::function<void(StoreRefusal)> on_lost_;
  std::function<void(std::string)> on_message_;
  std::deque<Awaited> awaited_;
  std::uint64_t bytes_queued_ = 0;
  std::uint64_t bytes_written_ = 0;
  Instant last_progress_;
  RespReader reader_;
  Timer silence_;
  Timer pause_;
  std::unique_ptr<ServerStream> stream_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace queue
