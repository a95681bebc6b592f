#include "redis/connection.hpp"

#include <utility>

#include <fmt/core.h>

namespace queue {

RedisConnection::RedisConnection(EventLoop& loop, RedisEndpoint endpoint, Duration timeout,
                                 std::function<void(StoreRefusal)> on_lost)
    : timeout_(timeout),
      on_lost_(std::move(on_lost)),
      silence_(loop),
      pause_(loop),
      stream_(std::make_unique<ServerStream>(loop, std::move(endpoint), timeout,
                                             ServerStream::Events{
                                                 .on_read = [this](std::string_view bytes) { read(bytes); },
                                                 .on_written = [this](std::size_t size) { written(size); },
                                                 .on_lost = [this](StoreRefusal refusal) { lose(std::move(refusal)); },
                                             })) {}

void RedisConnection::send(WireBytes command, OnResp on_reply) {
  enqueue(std::move(command));
  await(std::move(on_reply));
}

void RedisConnection::send(std::string command, OnResp on_reply) {
  send(std::make_shared<const std::string>(std::move(command)), std::move(on_reply));
}

void RedisConnection::send_all(const std::vector<std::string>& commands,
                               std::function<void(std::vector<Resp>)> on_replies) {
  std::string bytes;
  for (const std::string& command : commands) bytes += command;
  enqueue(std::make_shared<const std::string>(std::move(bytes)));

  const auto replies = std::make_shared<std::vector<Resp>>();
  for (std::size_t count = 1; count < commands.size(); ++count) {
    await([replies](Resp reply) { replies->push_back(std::move(reply)); });
  }
  await([replies, on_replies = std::move(on_replies)](Resp reply) {
    replies->push_back(std::move(reply));
    on_replies(std::move(*replies));
  });
}

void RedisConnection::enqueue(WireBytes bytes) {
  bytes_queued_ += bytes->size();
  stream_->write(std::move(bytes));
}

void RedisConnection::await(OnResp on_reply) {
  if (awaited_.empty()) last_progress_ = Clock::now();
  awaited_.push_back({std::move(on_reply), bytes_queued_});
  // The timer is left running between calls, since setting it for each would cost a system call.
  if (!silence_.pending()) check_silence_in(timeout_);
}

void RedisConnection::read(std::string_view bytes) {
  last_progress_ = Clock::now();
  reader_.feed(bytes);
  const std::weak_ptr<bool> alive = alive_;
  while (auto reply = reader_.next()) {
    if (on_message_ && reply->parts.size() == 3 && reply->parts.front() == "message") {
      on_message_(std::move(reply->parts.back()));
    } else if (awaited_.empty()) {
      lose(reply->error ? classify_error_reply(*reply->error) : StoreRefusal{.cause = "it sent a reply to no command"});
    } else {
      const OnResp on_reply = std::move(awaited_.front().on_reply);
      awaited_.pop_front();
      on_reply(std::move(*reply));
    }
    if (alive.expired()) return;
  }
  if (reader_.garbled()) lose({.cause = "what answers there is not Redis"});
}

void RedisConnection::written(std::size_t size) {
  // Sending the oldest command counts as progress, since it may be large. Sending later ones does not: the kernel
  // accepts bytes for a dead peer too.
  if (!awaited_.empty() && bytes_written_ < awaited_.front().sent_after_bytes) last_progress_ = Clock::now();
  bytes_written_ += size;
}

void RedisConnection::check_silence_in(Duration delay) {
  silence_.after(delay, [this, due = Clock::now() + delay] { check_silence(due); });
}

void RedisConnection::check_silence(Instant due) {
  if (awaited_.empty()) return;
  const Instant now = Clock::now();
  // A late timer means that this process was frozen or blocked, so the silence may have been its own.
  if (now - due > timeout_ / 10) last_progress_ = now;
  const Duration left = timeout_ - elapsed(last_progress_, now);
  if (left > Duration::zero()) {
    check_silence_in(left);
    return;
  }
  const std::string_view stage = stream_->stage().empty() ? "waiting for a reply" : stream_->stage();
  lose({.cause = fmt::format("timed out after {} {}", format_duration(timeout_), stage)});
}

void RedisConnection::lose(StoreRefusal refusal) {
  alive_.reset();
  stream_.reset();
  silence_.cancel();
  pause_.cancel();
  std::exchange(on_lost_, {})(std::move(refusal));
}

}  // namespace queue
