#include "supervisor/supervisor.hpp"

#include <unistd.h>

#include <csignal>

#include "admission/cpu_watch.hpp"
#include "admission/resident.hpp"
#include "config/load.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "fleet/membership.hpp"
#include "frameworks/intake.hpp"
#include "observe/observer.hpp"
#include "probe/host_name.hpp"
#include "process/run_machine.hpp"
#include "schedules/firer.hpp"
#include "schedules/policy.hpp"
#include "supervisor/backlog_counter.hpp"
#include "supervisor/config_watch.hpp"
#include "supervisor/connection_watch.hpp"
#include "supervisor/host.hpp"
#include "supervisor/pool.hpp"
#include "supervisor/service.hpp"
#include "supervisor/supervisor_machine.hpp"
#include "workflow/run_mover.hpp"

namespace queue {
namespace {

std::vector<std::string> names_of(const std::vector<QueueWeight>& queues) {
  std::vector<std::string> names;
  names.reserve(queues.size());
  for (const QueueWeight& queue : queues) names.push_back(queue.name);
  return names;
}

/// The I/O of SupervisorMachine: the config file, signals, the host, the service manager and the reports.
class Supervisor final : SupervisorMachine::Actions {
 public:
  Supervisor(Config config, const WorkOptions& options)
      : options_(options), next_config_(std::make_shared<const Config>(std::move(config))), config_(next_config_) {}

  void run() {
    log::info("starting", {{"pid", ::getpid()},
                           {"config", config_->path},
                           {"store", membership_.link().describe()},
                           {"namespace", config_->redis.name_space}});
    log_warnings(*config_);
    keep_code_resident();
    const Instant now = Clock::now();
    if (options_.max_time) shared_memory_.lock()->stop_at = now + *options_.max_time;
    if (options_.once) host_.limit_trials();
    connections_.refresh(0s);
    machine_.start(next_policy(), now);
    run_machine(loop_, machine_, [this] { machine_.on_time(Clock::now()); });
    if (const auto& fault = machine_.fault()) throw StoreError(*fault);
    if (const auto& fault = intake_.fault()) throw StoreError(*fault);
    log::info("stopped");
    std::string undone;
    for (const auto& [handler, cause] : machine_.left_waiting()) {
      undone += undone.empty() ? "" : "\n";
      undone += "handler \"" + handler + "\" is failing, so its jobs still wait: " + cause;
    }
    if (!undone.empty()) throw StateError(undone);
  }

 private:
  static void log_warnings(const Config& config) {
    for (const auto& warning : config.warnings) log::warn("config", {{"detail", warning}});
    if (config.handlers.empty()) log::warn("the config has no handlers, so this pool can run nothing");
  }

  [[nodiscard]] Policy next_policy() {
    Policy policy = policy_of(*next_config_);
    next_digest_ = policy.digest;
    return policy;
  }

  void reload() {
    if (machine_.is_shutting_down()) return;
    service_.reloading();
    try {
      Config config = options_.load_config();
      if (config.handlers.empty() && !next_config_->handlers.empty())
        throw InputError("it has no handlers; is it whole?");
      if (config.redis != config_->redis) log::warn("[redis] has changed, which takes a restart");
      config.redis = config_->redis;
      const auto changes = config_changes(*next_config_, config);
      log::info("config reloaded", {{"changes", changes.size()}});
      for (const auto& change : changes) log::info("config changed", {{"setting", change}});
      log_warnings(config);
      next_config_ = std::make_shared<const Config>(std::move(config));
      machine_.on_reloaded(next_policy(), Clock::now());
    } catch (const InputError& error) {
      for (const auto line : split(error.what(), '\n')) log::error("config not reloaded", {{"error", line}});
      service_.ready();
    }
  }

  void on_signal(int number) {
    if (number == SIGHUP) return watch_.request();
    machine_.on_signal(number == SIGINT ? "SIGINT" : "SIGTERM", Clock::now());
  }

  [[nodiscard]] SupervisorMachine::AppliedConfig apply_config(const std::string& profiles) override {
    config_ = next_config_;
    digest_ = next_digest_;
    host_.configure(config_, JsonView::parse(profiles));
    intake_.configure(*config_);
    const Setup setup{id_,
                      config_,
                      digest_,
                      host_.places(),
                      options_.queues,
                      options_.log_level,
                      options_.log_format,
                      !options_.once && config_->pool.min_workers != 0};
    return {setup_text(setup), config_->pool.idle_grace, config_->pool.shutdown_grace};
  }

  void ask_pending(const std::optional<std::string>& handler) override {
    firer_.when_through([this, handler] {
      intake_.when_through([this, handler] {
        backlog_counter_.ask_pending({claimant(handler)},
                                     [this](bool pending) { machine_.on_pending(pending, Clock::now()); });
      });
    });
  }

  [[nodiscard]] Host::Look look_at_host(bool is_working) override {
    if (cpu_.look(Clock::now())) loop_.post([this] { machine_.resize(Clock::now()); });
    return host_.look(pool_.pids(), is_working);
  }

  [[nodiscard]] PoolSize size_pool() override {
    SizingInput input = host_.sizing_input();
    cpu_.configure(input.pool, input.cpus);
    input.sleeping = cpu_.sleeping_jobs(Clock::now());
    input.by_connections = connections_.share();
    return queue::size_pool(input);
  }

  [[nodiscard]] std::vector<std::string> out_of_reach() const override { return host_.out_of_reach(); }
  [[nodiscard]] ByName<std::string> failing_handlers() const override { return host_.failing(); }
  [[nodiscard]] GrowthSnapshot growth_snapshot(const Claimable& claimable) override {
    return host_.growth_snapshot(claimable, static_cast<int>(pool_.pids().size()));
  }
  void await_room(const Claimable& claimable) override { host_.await_room(claimable); }
  void notify_ready() override { service_.ready(); }
  void notify_stopping(Duration at_most) override {
    firer_.stop();
    intake_.stop();
    service_.stopping(at_most);
  }

  /// With the one handler if `only` names it, else with all that the pool offers.
  [[nodiscard]] Claimant claimant(const std::optional<std::string>& only = std::nullopt) const {
    Claimant claimant{.policy = digest_};
    if (only) {
      claimant.offers[*only] = {};
    } else {
      host_.offer_all(claimant);
    }
    if (!queue_names_.empty()) claimant.queues = queue_names_;
    return claimant;
  }

  [[nodiscard]] SupervisorReport own_report() const {
    SupervisorReport report{.host = host_name(),
                            .pid = ::getpid(),
                            .min_workers = pool_.bounds().min,
                            .max_workers = pool_.bounds().max,
                            .sizing = std::string(name_of(machine_.sizing())),
                            .constraint = std::string(name_of(pool_.constraint(machine_.sizing()))),
                            .draining = machine_.is_shutting_down(),
                            .queues = queue_names_,
                            .workers = pool_.reports(host_.names())};
    report.shared_slot_free = pool_.has_slot(shared_slot);
    for (const auto& [name, index] : host_.places()) {
      const auto handler = config_->handlers.find(name);
      const SlotKind kind = slot_kind(index, handler != config_->handlers.end() ? handler->second.concurrency : 1);
      if (kind != shared_slot) report.own_slot_free[name] = pool_.has_slot(kind);
    }
    host_.fill_in(report);
    return report;
  }

  [[nodiscard]] BeatRequest compose_beat() {
    connections_.refresh(10s);
    SupervisorReport report = own_report();
    report.stats = observer_.handler_stats();
    return {report_json(report).text(), host_.changed_profiles()};
  }

  void hear_beat(const BeatReply& reply) {
    observer_.hear_beat(reply);
    if (reply.firing_in_ms) firer_.wake_within(*reply.firing_in_ms);
  }

  /// A pool that waits for older ones counts as ready, or a rollout would never stop those.
  [[nodiscard]] bool store_answers() { return membership_.machine().store_answers() || awaits_upgrade(); }
  [[nodiscard]] bool awaits_upgrade() { return membership_.machine().awaits_upgrade(); }

  const WorkOptions& options_;
  std::shared_ptr<const Config> next_config_;  ///< the latest that has been read
  std::shared_ptr<const Config> config_;       ///< the one in force
  std::string next_digest_;                    ///< of the policy of `next_config_`
  std::string digest_;                         ///< of the policy of `config_`
  std::string id_ = random_name(16);
  std::vector<std::string> queue_names_ = names_of(options_.queues);

  EventLoop loop_;
  Signals signals_{loop_, {SIGTERM, SIGINT, SIGHUP}, std::bind_front(&Supervisor::on_signal, this)};
  SharedMemory shared_memory_;
  Host host_{shared_memory_};
  CpuWatch cpu_{shared_memory_};
  Pool pool_{loop_, shared_memory_, id_};
  RunMover mover_{config_->redis};
  Membership membership_{
      loop_,
      config_->redis,
      id_,
      {
          .compose_beat = [this] { return compose_beat(); },
          .on_beat = [this](const BeatReply& reply) { hear_beat(reply); },
          .on_lease_renewed = [this](Instant ends) { shared_memory_.pool_status().lease_ends = ends; },
          .on_moves = [this] { mover_.wake(); },
      }};
  Firer firer_{loop_, membership_.link(), id_, options_.once};
  Intake intake_{loop_, queue_names_};
  ConnectionWatch connections_{loop_, membership_.link(), pool_.machine(), [this] { machine_.resize(Clock::now()); }};
  BacklogCounter backlog_counter_{membership_.link(), [this] {
                                    // The survey may make the pool grow.
                                    connections_.refresh(1s);
                                    return claimant();
                                  }};
  SupervisorMachine machine_{*this,
                             {queue_names_, options_.once, options_.max_time, config_->pool.shutdown_grace},
                             membership_.machine(),
                             pool_.machine(),
                             backlog_counter_.machine()};
  Observer observer_{loop_,
                     {shared_memory_.counters(), shared_memory_.class_counters(), host_.places(), config_,
                      [this] { return own_report(); }, [this] { return store_answers(); }},
                     options_.listen};
  ConfigWatch watch_{loop_, config_->path, options_.watch_config, [this] { reload(); }};
  Service service_{loop_, [this] { return service_status(own_report(), store_answers(), awaits_upgrade()); }};
};

}  // namespace

void supervise(Config config, const WorkOptions& options) { Supervisor(std::move(config), options).run(); }

}  // namespace queue
