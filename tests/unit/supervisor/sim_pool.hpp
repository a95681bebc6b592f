// A pool of the simulation: the supervisor's four real machines, on a host that has room for everything.
#pragma once

#include "supervisor/supervisor_machine.hpp"
#include "tests/unit/supervisor/sim_worker.hpp"

namespace queue::sim {

class Pool final : SupervisorMachine::Actions,
                   MembershipMachine::Actions,
                   PoolMachine::Actions,
                   SurveyMachine::Actions {
 public:
  Pool(Fleet& fleet, std::string id, Bounds bounds, Duration fallback_poll);

  void reload();
  void terminate();
  /// Ends the supervisor, and leaves its workers to find that out.
  void die();
  /// Keeps the supervisor, and perhaps its workers, from the store for a while.
  void cut_off(Duration span, bool with_workers);

  [[nodiscard]] const std::string& id() const { return shared_.supervisor; }
  [[nodiscard]] bool is_alive() const { return is_alive_; }
  [[nodiscard]] bool takes_jobs() const { return is_alive_ && !machine_.is_shutting_down(); }
  [[nodiscard]] const Bounds& bounds() const { return bounds_; }
  [[nodiscard]] std::vector<Worker*> living_workers() const;

 private:
  /// A worker's process, with both directions of its socket.
  struct Child {
    Pipe orders;
    Pipe messages;
    std::unique_ptr<Worker> worker;
  };

  void handle(const Step& event);
  /// The step that gives the machines this event.
  [[nodiscard]] Step event(Step step);
  void call(const std::function<Step()>& serve);
  void deliver_hint();

  [[nodiscard]] SupervisorMachine::AppliedConfig apply_config(const std::string&) override {
    policy_ = next_policy_;
    return {policy_, 1s, 1s};
  }
  void ask_pending(const std::optional<std::string>&) override {
    world_.note_breach("only --once asks what is pending");
  }
  [[nodiscard]] Host::Look look_at_host(bool) override { return {}; }
  [[nodiscard]] PoolSize size_pool() override;
  [[nodiscard]] std::vector<std::string> out_of_reach() const override { return {}; }
  [[nodiscard]] ByName<std::string> failing_handlers() const override { return {}; }
  [[nodiscard]] GrowthSnapshot growth_snapshot(const Claimable& claimable) override;
  void await_room(const Claimable&) override {}
  void notify_ready() override {}
  void notify_stopping(Duration) override {}

  void join(JoinRequest request) override;
  void put_policy(const std::vector<std::string>& piece) override;
  void beat() override;
  void release(const ReleaseRequest& request) override;
  void remove_neighbour(const std::string&) override { world_.note_breach("a pool here has no neighbours"); }
  void leave() override;
  void subscribe() override;
  void publish_lease(Instant ends) override;
  void move_runs() override {}
  [[nodiscard]] Neighbours::Findings look_at_neighbours() override { return {}; }
  [[nodiscard]] std::string store_name() const override { return "the model"; }

  [[nodiscard]] bool start_worker(int number) override;
  void send(int number, const Order& order) override;
  void kill(int number) override;
  [[nodiscard]] int pid_of(int number) const override { return number; }
  void publish_wake_sequence(std::uint64_t sequence, std::uint64_t last_prompt) override {
    shared_.status.last_prompt = last_prompt;
    shared_.status.wake_sequence = sequence;
  }
  void publish_could_use_more(bool could) override { shared_.status.could_use_more = could; }

  void survey(std::int64_t offset) override;
  [[nodiscard]] Duration retry_pause(int) override { return 25ms + world_.up_to(500ms); }
  void write_log(log::Level, std::string_view message, log::Fields) override { world_.trace(id(), "logs:", message); }

  Fleet& fleet_;
  World& world_;
  Bounds bounds_;
  PoolShare shared_;
  Instant cut_until_;
  Instant subscribed_from_ = Instant::max();
  Connection connection_{world_, cut_until_};
  Alarm alarm_{world_, event([this] { machine_.on_time(world_.now()); })};
  std::map<int, Child> children_;
  bool is_alive_ = true;
  std::string next_policy_ = "first";
  std::string policy_;  ///< the digest that the workers' setup has

  MembershipMachine membership_{*this, lease};
  PoolMachine pool_{*this};
  SurveyMachine surveys_{*this};
  SupervisorMachine machine_;
};

}  // namespace queue::sim
