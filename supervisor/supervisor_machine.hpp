// The supervisor, as a state machine (see core/machine.hpp). It joins the machines of the membership, the pool and the
// surveys, and decides when the pool ends.
//
// Phase:   starting --the store has the policy--> running
//             |                                      |
//             |<-------------------------------------'  a signal, --max-time, the store refuses, or --once is through
//             v
//          draining --the grace ends, or a second signal--> stopping_jobs --no report in time--> killing
//             |                                                  |                                  |
//             |<-------------------------------------------------'----------------------------------' no worker is left
//             v
//          leaving --the store has answered, or time is up--> done
//
// --once:  watching --the pool is quiet--> asking --nothing is pending--> asking_about_failing --the last--> shut down
//             ^--jobs are pending, or the pool stirred--'                  (one question for each failing handler)
#pragma once

#include "fleet/membership_machine.hpp"
#include "supervisor/host.hpp"
#include "supervisor/pool_machine.hpp"
#include "supervisor/survey_machine.hpp"

namespace queue {

class SupervisorMachine final : MembershipMachine::Listener, PoolMachine::Listener, SurveyMachine::Listener {
 public:
  struct Settings {
    std::vector<std::string> queues;  ///< empty: all
    bool once = false;
    std::optional<Duration> max_time;
    Duration shutdown_grace{};
    /// A hint may be lost, so the backlog is looked at anyway when nothing has prompted that for so long.
    Duration fallback_poll = 5s;
  };

  struct AppliedConfig {
    std::string setup;  ///< the text of the workers' Setup
    Duration idle_grace{};
    Duration shutdown_grace{};
  };

  class Actions : public MachineActions {
   public:
    /// Puts in force the config whose policy was published last.
    [[nodiscard]] virtual AppliedConfig apply_config(const std::string& profiles) = 0;
    /// Answered by `on_pending`. Asks about that one handler, or else about all that the pool offers.
    virtual void ask_pending(const std::optional<std::string>& handler) = 0;

    // See Host.
    [[nodiscard]] virtual Host::Look look_at_host(bool is_working) = 0;
    [[nodiscard]] virtual PoolSize size_pool() = 0;
    [[nodiscard]] virtual std::vector<std::string> out_of_reach() const = 0;
    [[nodiscard]] virtual ByName<std::string> failing_handlers() const = 0;
    [[nodiscard]] virtual GrowthSnapshot growth_snapshot(const Claimable& claimable) = 0;
    virtual void await_room(const Claimable& claimable) = 0;

    // See Service.
    virtual void notify_ready() = 0;
    virtual void notify_stopping(Duration at_most) = 0;
  };

  SupervisorMachine(Actions& actions, Settings settings, MembershipMachine& membership, PoolMachine& pool,
                    SurveyMachine& surveys);

  void start(Policy policy, Instant now);
  /// The config has been read again. It is applied only once the store has its limits, or a new handler could start
  /// ahead of them.
  void on_reloaded(Policy policy, Instant now) { membership_.publish(std::move(policy), now); }
  /// SIGTERM or SIGINT.
  void on_signal(std::string_view name, Instant now);
  void on_pending(bool is_pending, Instant now);
  /// Has the pool sized again, ahead of the regular checks.
  void resize(Instant now);

  /// These two cover the three other machines as well.
  void on_time(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] bool is_shutting_down() const { return phase_ >= Phase::draining; }
  [[nodiscard]] bool is_done() const { return phase_ == Phase::done || membership_.has_left(); }
  [[nodiscard]] SizingConstraint sizing() const { return sizing_; }
  /// The store's fault, if that is why the supervisor ends.
  [[nodiscard]] const std::optional<StoreError>& fault() const { return fault_; }
  /// The failing handlers whose jobs --once has left waiting, each with the cause.
  [[nodiscard]] const ByName<std::string>& left_waiting() const { return left_waiting_; }

 private:
  enum class Phase : std::uint8_t { starting, running, draining, stopping_jobs, killing, leaving, done };
  enum class Once : std::uint8_t { off, watching, asking, asking_about_failing };
  /// `close`: the next look at the host is soon enough for a job that starts now.
  enum class HostWatch : std::uint8_t { loose, close };

  void on_published(const std::string& profiles, Instant now) override;
  void on_recovered(Instant now) override;
  void on_work_possible(Instant now) override;
  void on_cancel(const std::string& job) override { pool_.tell_all({OrderKind::cancel, job}); }
  void on_restart() override { pool_.tell_all({OrderKind::wake}); }
  void on_holders(const std::vector<int>& workers, Instant now) override { pool_.on_holders(workers, now); }
  void on_store_failed(const StoreError& error, Duration out_for, Instant now) override;
  [[nodiscard]] LiveWorkers live_workers() const override { return pool_.live_workers(); }
  void on_short_handed(Instant now) override { surveys_.request(now); }
  void on_worker_gone(OutcomeKind kind, Instant now) override { membership_.release(kind, now); }
  void on_pool_changed(Instant now) override;
  [[nodiscard]] std::uint64_t wake_sequence() const override { return pool_.wake_sequence(); }
  void on_surveyed(const Survey& survey, Instant now) override;

  void tick(Instant now);
  void set_size(const PoolSize& size, Instant now);
  void look_at_host(Instant now);
  void publish_capabilities(Instant now);
  void end_if_nothing_is_left(Instant now);
  void ask_about_next_failing(Instant now);
  void shut_down(std::string_view reason, Instant now);
  void stop_jobs(Instant now);
  void leave(Instant now);
  void on_phase_timeout(Instant now);

  Actions& actions_;
  Settings settings_;
  MembershipMachine& membership_;
  PoolMachine& pool_;
  SurveyMachine& surveys_;

  Phase phase_ = Phase::starting;
  Once once_;
  HostWatch host_watch_ = HostWatch::loose;

  SizingConstraint sizing_ = SizingConstraint::manual;
  Damper damper_;
  Instant last_prompt_;  ///< the last `on_work_possible`
  std::uint64_t activity_when_asked_ = 0;
  ByName<std::string> failing_to_ask_about_;
  ByName<std::string> left_waiting_;
  std::optional<StoreError> fault_;

  Deadline next_tick_;
  Deadline next_look_;
  Deadline next_once_check_;
  Deadline max_time_ends_;
  Deadline phase_ends_;
};

}  // namespace queue
