// The single-threaded event loop. Asio stays behind this header, because it is slow to compile.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "core/units.hpp"

namespace boost::asio {
class io_context;
}

namespace queue {

using Action = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  /// Handles events until `done` holds. What an action throws comes out of here.
  void run_until(const std::function<bool()>& done);
  /// Runs the action after the current event.
  void post(Action action);
  [[nodiscard]] boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

// Each class below calls nothing once it is destroyed, and may be destroyed by its own action.

class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// Replaces whatever was pending.
  void after(Duration delay, Action action);
  /// Like `after`, but a pending action that is due sooner stays.
  void within(Duration delay, Action action);
  void cancel();
  [[nodiscard]] bool pending() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Waits on a descriptor that someone else owns and that outlives it. Each wait fires once.
class Watch {
 public:
  Watch(EventLoop& loop, int descriptor);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  void when_readable(Action action);
  void when_writable(Action action);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Delivers signals as events for as long as it lives.
class Signals {
 public:
  Signals(EventLoop& loop, std::initializer_list<int> numbers, std::function<void(int)> action);
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace queue
