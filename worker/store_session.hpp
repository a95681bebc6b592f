// The I/O of SessionMachine: a worker's link to the store, and the encoding of its calls.
#pragma once

#include <optional>

#include "admission/shared_memory.hpp"
#include "worker/session_machine.hpp"
#include "workflow/shared_states.hpp"

namespace queue {

class StoreSession final : SessionMachine::Actions {
 public:
  /// `after_reply` is called each time that the machine has been given a reply.
  StoreSession(EventLoop& loop, const PoolStatus& pool, std::function<void(const Restart&)> on_restart,
               Action after_reply)
      : loop_(loop), pool_(pool), on_restart_(std::move(on_restart)), after_reply_(std::move(after_reply)) {}

  /// Must come before the machine is opened.
  void connect(const RedisConfig& redis);
  [[nodiscard]] Link& link() { return link_.value(); }
  [[nodiscard]] SessionMachine& machine() { return machine_; }

 private:
  void exchange(ExchangeRequest request, std::span<const JobOutcome> ended) override;
  void recover(const RecoverRequest& request, std::vector<std::string> held) override;
  [[nodiscard]] Duration retry_pause(int failures) override { return reconnect_pause(failures); }
  [[nodiscard]] Instant lease_renewed_at() const override { return pool_.lease_ends.load() - lease_; }

  EventLoop& loop_;
  const PoolStatus& pool_;
  std::function<void(const Restart&)> on_restart_;
  Action after_reply_;
  std::optional<Link> link_;
  Duration lease_{};
  std::optional<std::int64_t> restarted_at_;
  SharedStates states_;
  SessionMachine machine_{*this};
};

}  // namespace queue
