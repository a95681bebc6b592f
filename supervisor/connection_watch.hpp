// Keeps a pool from taking the connections that Redis needs for others. Each pool goes by Redis's own count of clients,
// so pools of any namespace, and other programs, are allowed for without being known.
#pragma once

#include <functional>
#include <optional>

#include "admission/sizing.hpp"
#include "redis/link.hpp"
#include "supervisor/pool_machine.hpp"

namespace queue {

/// How many workers a pool may have before it must count again. It takes only a part of what is spare, since other
/// pools may be growing on the same count.
[[nodiscard]] int workers_until_next_count(int connected, int share);

class ConnectionWatch {
 public:
  /// `on_change` is called when `share` has changed.
  ConnectionWatch(EventLoop& loop, Link& link, PoolMachine& pool, Action on_change);

  /// Has the clients counted, ahead of the link's next call. While plenty are free, a count of up to `max_age` will do.
  void refresh(Duration max_age);
  /// The most workers that the pool may have; nothing if Redis does not tell.
  [[nodiscard]] std::optional<int> share() const { return share_; }

 private:
  void count();
  void on_counted(const FactsReply& reply, int connected_before);
  void follow(std::optional<int> share, Instant now);

  Link& link_;
  PoolMachine& pool_;
  Action on_change_;
  Timer recount_;
  std::optional<int> share_;
  std::optional<Instant> lower_since_;
  Instant counted_at_;
  bool is_counting_ = false;
  bool is_tight_ = true;
};

}  // namespace queue
