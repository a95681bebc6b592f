// Fires the fleet's schedules from a supervisor, one short call at a time. See schedules/lua/fire.lua.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "redis/link.hpp"

namespace queue {

struct DueSchedules;

class Firer {
 public:
  /// With `once`, it fires what is due at its first look and nothing later, so that the pool can come to an end.
  Firer(EventLoop& loop, Link& link, std::string supervisor, bool once)
      : link_(link), supervisor_(std::move(supervisor)), once_(once), timer_(loop) {}

  /// A schedule falls due after that delay.
  void wake_within(std::chrono::milliseconds delay);
  /// For `once`: runs the action as soon as what was due has been fired.
  void when_through(Action action);
  /// For a pool that is shutting down, and would not run the jobs.
  void stop();

 private:
  void take();
  void on_taken(const DueSchedules& taken);
  void on_failed(const StoreError& error);
  void end_round(std::optional<std::chrono::milliseconds> wait);

  Link& link_;
  std::string supervisor_;
  bool once_;
  Timer timer_;
  bool is_calling_ = false;
  bool is_through_ = false;
  int failures_ = 0;
  std::optional<std::chrono::milliseconds> until_;  ///< for `once`: the store's time at the first look
  Action on_through_;
};

}  // namespace queue
