#include "redis/subscription.hpp"

#include <utility>

#include "core/log.hpp"

namespace queue {

Subscription::Subscription(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary& library,
                           LinkOptions options, std::string channel, std::function<void(std::string)> on_message,
                           Action on_listening)
    : channel_(std::move(channel)),
      on_message_(std::move(on_message)),
      on_listening_(std::move(on_listening)),
      ping_interval_(options.timeout),
      timer_(loop),
      dialer_(loop, redis, &library, options,
              {.on_ready = [this] { subscribe(); }, .on_lost = [this](const StoreError&) { try_again(); }}) {
  dialer_.open();
}

void Subscription::subscribe() {
  dialer_.connection()->expect_messages(on_message_);
  dialer_.connection()->send(encode_command({"SUBSCRIBE", channel_}), [this](const Resp& reply) {
    if (!reply.error) {
      failures_ = 0;
      warned_ = false;
      ping_later();
      on_listening_();
      return;
    }
    // Ordinary calls report every other fault, but only a subscriber meets a channel that the ACL denies.
    const StoreError error = dialer_.explain(classify_error_reply(*reply.error));
    if (error.fault() != StoreFault::unreachable && !std::exchange(warned_, true)) {
      log::warn("cannot listen for wake-ups", {{"channel", channel_}, {"error", error.what()}});
    }
    dialer_.close();
    try_again();
  });
}

// A quiet channel and a half-open connection look the same until something is asked. Any reply will do.
void Subscription::ping_later() {
  timer_.after(ping_interval_,
               [this] { dialer_.connection()->send(encode_command({"PING"}), [this](const Resp&) { ping_later(); }); });
}

void Subscription::try_again() {
  timer_.after(reconnect_pause(++failures_), [this] { dialer_.open(); });
}

}  // namespace queue
