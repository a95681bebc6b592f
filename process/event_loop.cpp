#include "process/event_loop.hpp"

#include <csignal>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace queue {

namespace asio = boost::asio;
using boost::system::error_code;

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {}
EventLoop::~EventLoop() = default;

void EventLoop::run_until(const std::function<bool()>& done) {
  const auto keep_running = asio::make_work_guard(*context_);
  context_->restart();
  while (!done()) context_->run_one();
}

void EventLoop::post(Action action) { asio::post(*context_, std::move(action)); }

struct Timer::State {
  asio::steady_timer timer;
  Action action;
  // Asio cannot cancel a wait that has already expired, so a stale one is told by its number.
  std::uint64_t setting = 0;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(State{asio::steady_timer(loop.context())})) {}
Timer::~Timer() = default;

void Timer::after(Duration delay, Action action) {
  state_->action = std::move(action);
  state_->timer.expires_after(delay);
  state_->timer.async_wait([weak = std::weak_ptr(state_), setting = ++state_->setting](error_code) {
    Action due;
    if (const auto state = weak.lock(); state && state->setting == setting) due = std::exchange(state->action, {});
    if (due) due();
  });
}

void Timer::within(Duration delay, Action action) {
  if (!pending() || Clock::now() + delay < state_->timer.expiry()) after(delay, std::move(action));
}

void Timer::cancel() {
  state_->action = {};
  state_->timer.cancel();
}

bool Timer::pending() const { return static_cast<bool>(state_->action); }

struct Watch::State {
  asio::posix::stream_descriptor descriptor;

  static void wait(const std::shared_ptr<State>& state, asio::posix::descriptor_base::wait_type event, Action action) {
    state->descriptor.async_wait(event, [weak = std::weak_ptr(state), action = std::move(action)](error_code) {
      if (!weak.expired()) action();
    });
  }
};

Watch::Watch(EventLoop& loop, int descriptor)
    : state_(std::make_shared<State>(State{asio::posix::stream_descriptor(loop.context(), descriptor)})) {}
Watch::~Watch() { state_->descriptor.release(); }

void Watch::when_readable(Action action) {
  State::wait(state_, asio::posix::descriptor_base::wait_read, std::move(action));
}

void Watch::when_writable(Action action) {
  State::wait(state_, asio::posix::descriptor_base::wait_write, std::move(action));
}

struct Signals::State {
  State(asio::io_context& context, std::function<void(int)> on_signal) : set(context), action(std::move(on_signal)) {}

  static void wait(const std::shared_ptr<State>& state) {
    state->set.async_wait([weak = std::weak_ptr(state)](error_code error, int number) {
      const auto alive = weak.lock();
      if (!alive || error) return;
      wait(alive);
      alive->action(number);
    });
  }

  asio::signal_set set;
  std::function<void(int)> action;
};

Signals::Signals(EventLoop& loop, std::initializer_list<int> numbers, std::function<void(int)> action)
    : state_(std::make_shared<State>(loop.context(), std::move(action))) {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  for (const int number : numbers) {
    state_->set.add(number);
    ::sigaddset(&wanted, number);
  }
  // Whoever started this process may have left them blocked.
  ::pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
  State::wait(state_);
}

Signals::~Signals() = default;

}  // namespace queue
