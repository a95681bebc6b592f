#include "frameworks/intake.hpp"

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>
#include <utility>

#include "core/log.hpp"
#include "frameworks/handler_intake.hpp"
#include "frameworks/source.hpp"

namespace queue {

/// Other threads only post to its loop.
class Intake::Thread {
 public:
  explicit Thread(RedisConfig store) : store_(std::move(store)) {}
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  ~Thread() {
    post([this] {
      configure({});
      is_ending_ = true;
      patience_.after(time_for_last_batches, [this] { stopping_.clear(); });
    });
    thread_.join();
  }

  void post(Action action) { loop_.post(std::move(action)); }

  void configure(std::vector<HandlerConfig> handlers) {
    handlers_ = std::move(handlers);
    for (auto each = taking_.begin(); each != taking_.end();) {
      const auto intake = each++;
      if (std::ranges::find(handlers_, intake->handler()) == handlers_.end()) retire(intake);
    }
    for (const HandlerConfig& handler : handlers_) {
      if (std::ranges::find(taking_, handler, &HandlerIntake::handler) == taking_.end())
        taking_.emplace_back(loop_, handler, store_);
    }
    if (on_through_) when_through(on_through_);
  }

  void when_through(Feed::OnThrough action) {
    on_through_ = std::move(action);
    const auto each = when_all(taking_.size(), [this](const std::optional<StoreError>& error) {
      if (on_through_) std::exchange(on_through_, {})(error);
    });
    for (HandlerIntake& intake : taking_) intake.when_through(each);
  }

 private:
  static constexpr Duration time_for_last_batches = 500ms;

  void retire(std::list<HandlerIntake>::iterator intake) {
    stopping_.splice(stopping_.end(), taking_, intake);
    intake->stop_taking();
    intake->when_through([this, retired = &*intake](const std::optional<StoreError>&) {
      post([this, retired] { stopping_.remove_if([retired](const HandlerIntake& each) { return &each == retired; }); });
    });
  }

  void run() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    const auto is_over = [this] { return is_ending_ && stopping_.empty(); };
    while (!is_over()) {
      try {
        loop_.run_until(is_over);
      } catch (const std::exception& error) {
        // Such as a TLS file that is being replaced. Starting afresh is as safe as after a kill.
        log::error("cannot move the frameworks' jobs", {{"error", error.what()}});
        taking_.clear();
        restart_.after(5s, [this] { configure(handlers_); });
      }
    }
  }

  RedisConfig store_;
  std::vector<HandlerConfig> handlers_;
  EventLoop loop_;
  std::list<HandlerIntake> taking_;
  std::list<HandlerIntake> stopping_;
  Feed::OnThrough on_through_;
  Timer restart_{loop_};
  Timer patience_{loop_};
  bool is_ending_ = false;
  std::thread thread_{[this] { run(); }};
};

Intake::Intake(EventLoop& loop, std::vector<std::string> queues) : loop_(loop), queues_(std::move(queues)) {}

Intake::~Intake() = default;

void Intake::configure(const Config& config) {
  std::vector<HandlerConfig> handlers;
  for (const auto& entry : config.handlers) {
    if (!entry.second.framework) continue;
    HandlerConfig handler = entry.second;
    std::erase_if(handler.from, [this](const std::string& queue) {
      return !queues_.empty() && std::ranges::find(queues_, queue) == queues_.end();
    });
    if (!handler.from.empty() && !is_stopped_) handlers.push_back(std::move(handler));
  }
  if (!thread_ && handlers.empty()) return;
  if (!thread_) thread_ = std::make_unique<Thread>(config.redis);
  thread_->post([thread = thread_.get(), handlers] { thread->configure(handlers); });
}

void Intake::when_through(Action action) {
  if (!thread_) return action();
  const auto on_through = [this, action = std::move(action)](const std::optional<StoreError>& error) {
    loop_.post([this, action, error] {
      fault_ = error;
      action();
    });
  };
  thread_->post([thread = thread_.get(), on_through] { thread->when_through(on_through); });
}

void Intake::stop() {
  is_stopped_ = true;
  configure({});
}

void check_sources(const Config& config) {
  for (const auto& entry : config.handlers) {
    if (!entry.second.framework) continue;
    EventLoop loop;
    const PlainLink unused(loop, source_of(entry.second, config.redis));
  }
}

}  // namespace queue
