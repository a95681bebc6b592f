#include "worker/foreground_attempt.hpp"

#include <csignal>

#include "process/tree.hpp"
#include "worker/handler_launch.hpp"
#include "worker/protocol.hpp"
#include "worker/runners/exec_runner.hpp"
#include "worker/runners/warm_runner.hpp"

namespace queue {
namespace {

class ForegroundAttempt {
 public:
  ForegroundAttempt(const Config& config, const HandlerConfig& handler,
                    std::function<void(const Job&, std::string)> on_progress)
      : handler_(std::make_shared<const Handler>(Handler{handler, 0, launch_for(handler, config)})) {
    context_.pool.shutdown_grace = config.pool.shutdown_grace;
    context_.on_progress = std::move(on_progress);
    context_.on_outcome = [this](const Job&, const Handler&, Outcome outcome, Duration took) {
      outcome.text += std::exchange(outcome.unlogged, {});
      end_ = {std::move(outcome), took};
    };
    context_.on_change = context_.on_boot_end = context_.on_reopened = [] {};
  }

  AttemptEnd run(Job job) {
    const bool is_warm = handler_->config.mode == HandlerMode::warm;
    shared_memory_.lock()->handlers.at(0).warm = is_warm;
    TrackedProcess& tracked = *shared_memory_.lock()->track(context_.worker, 0, Clock::now());
    try {
      is_warm ? run_warm(std::move(job), tracked) : run_exec(job, tracked);
    } catch (const LaunchError& error) {
      return {{OutcomeKind::unstarted, error.what()}};
    }
    signal_descendants(SIGKILL);
    const std::string failure(shared_memory_.lock()->failure_causes.at(0).text());
    if (!failure.empty()) return {{OutcomeKind::unstarted, failure}};
    return end_ ? *std::move(end_) : AttemptEnd{outcome_of_stop(Stop::shutdown)};
  }

 private:
  void run_exec(Job& job, TrackedProcess& tracked) {
    runner_ = std::make_unique<ExecRunner>(context_, handler_, tracked, job);
    loop_.run_until([this] { return runner_->is_gone(); });
  }

  void run_warm(Job job, TrackedProcess& tracked) {
    runner_ = std::make_unique<WarmRunner>(context_, handler_, tracked);
    auto& process = static_cast<WarmRunner&>(*runner_);
    // As in a pool, where this is what ends a process that has gone quiet.
    context_.on_change = [&] { loop_.post([&] { process.flush(false); }); };
    loop_.run_until([&] { return process.is_gone() || process.serves(*handler_); });
    if (process.is_gone()) return;
    process.take(std::move(job), Clock::now());
    process.flush(false);
    loop_.run_until([&] { return process.is_gone() || end_; });
    process.retire();
    loop_.run_until([&] { return process.is_gone(); });
  }

  EventLoop loop_;
  Children children_{loop_};
  UpdateSocket updates_{loop_};
  SharedMemory shared_memory_;
  RunnerContext context_{.loop = loop_,
                         .children = children_,
                         .updates = updates_,
                         .shared_memory = shared_memory_,
                         .worker = 1,
                         .lineage = own_environment()[std::string(lineage_variable)]};
  std::shared_ptr<const Handler> handler_;
  std::unique_ptr<Runner> runner_;
  std::optional<AttemptEnd> end_;
  Signals signals_{loop_, {SIGINT, SIGTERM}, [this](int) { runner_->stop_all(Stop::shutdown, kill_delay); }};
};

}  // namespace

AttemptEnd attempt_in_foreground(const Config& config, const HandlerConfig& handler, Job job,
                                 std::function<void(const Job&, std::string)> on_progress) {
  return ForegroundAttempt(config, handler, std::move(on_progress)).run(std::move(job));
}

}  // namespace queue
