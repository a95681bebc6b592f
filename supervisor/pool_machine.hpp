// The pool of workers, as a state machine (see core/machine.hpp): starts, retires and replaces them, and has
// WakeUpMachine wake them.
//
// Phase:        unconfigured --configure()--> open --a worker without a job dies, or none can start--> backing_off
//                                              ^---the pause ends, or a worker with jobs dies---------------'
//               from each, drain() --> draining
//
// Each worker:  staying --idle for too long, above max_workers, or drain()--> dismissed --exits--> finished
//                  '--exits--> lost
//               It is forgotten at `on_gone`, when all that it had started is gone too. Until then it counts towards
//               max_workers, and its jobs stay its own.
#pragma once

#include <climits>
#include <map>

#include "fleet/calls.hpp"
#include "supervisor/scaling.hpp"
#include "supervisor/wake_up_machine.hpp"

namespace queue {

/// How a worker's process ended.
struct WorkerEnd {
  int pid = 0;
  std::optional<std::string> death;  ///< the cause, unless it exited with 0
  bool had_jobs = false;
};

class PoolMachine final : WakeUpMachine::Actions {
 public:
  class Actions : public MachineActions {
   public:
    /// Returns whether the process has been started.
    [[nodiscard]] virtual bool start_worker(int number) = 0;
    virtual void send(int number, const Order& order) = 0;
    virtual void kill(int number) = 0;
    [[nodiscard]] virtual int pid_of(int number) const = 0;
    // These write to PoolStatus, which workers read before each claim.
    virtual void publish_wake_sequence(std::uint64_t sequence, std::uint64_t last_prompt) = 0;
    virtual void publish_could_use_more(bool could) = 0;
  };

  /// The supervisor's machine.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// There may be work that no worker is free for. The answer is `grow` or `on_nothing_found`.
    virtual void on_short_handed(Instant now) = 0;
    /// The worker's jobs must be put back with this outcome.
    virtual void on_worker_gone(OutcomeKind kind, Instant now) = 0;
    virtual void on_pool_changed(Instant now) = 0;
  };

  explicit PoolMachine(Actions& actions) : actions_(actions) {}
  void set_listener(Listener& listener) { listener_ = &listener; }

  // Events from the supervisor
  /// `setup` is the text of a Setup, for the workers that run and for those to come.
  void configure(std::string setup, Duration idle_grace);
  void set_bounds(Bounds bounds, Instant now);
  /// The pool grows no further than this, whatever its bounds, until it is allowed more.
  void allow_up_to(int workers, Instant now);
  /// A job may have become claimable.
  void on_work_possible(Instant now);
  /// A survey that began at this wake sequence number has found nothing claimable.
  void on_nothing_found(std::uint64_t sequence, Instant now);
  /// Fills in the snapshot's counts of workers. A worker whose first claim came after `counted_at` may have taken jobs
  /// that the snapshot still counts.
  Growth grow(GrowthSnapshot snapshot, Instant counted_at, Instant now);
  /// The store has running jobs for these workers. For one that is gone or idle, it has forgotten their outcomes.
  void on_holders(const std::vector<int>& holders, Instant now);
  void tell_all(const Order& order);
  /// Kills a worker that has left `patience` pings in a row unanswered, since its jobs would be held for ever.
  void ping(int patience);
  /// Every worker finishes its jobs and exits, and none is replaced.
  void drain();
  void kill_all();

  // Events from the workers
  void on_message(int number, const WorkerMessage& message, Instant now);
  void on_exited(int number);
  void on_gone(int number, const WorkerEnd& end, Instant now);

  void on_time(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] bool is_empty() const { return workers_.empty(); }
  /// No worker has a job or is looking for one, and the wake sequence is answered.
  [[nodiscard]] bool is_quiet() const;
  /// Whether some worker has a free slot of that kind.
  [[nodiscard]] bool has_slot(SlotKind kind) const;
  /// Rises with every event that could end such a quiet.
  [[nodiscard]] std::uint64_t activity() const { return activity_; }
  [[nodiscard]] std::uint64_t wake_sequence() const { return wake_ups_.sequence(); }
  [[nodiscard]] const Bounds& bounds() const { return bounds_; }
  /// `of_host`: the host is keeping `memory` for a job that does not fit yet, or has no `cpu` left.
  [[nodiscard]] Constraint constraint(std::optional<Constraint> of_host) const;
  /// Whether the pool has wanted more workers than `allow_up_to` gave it.
  [[nodiscard]] bool awaits_allowance() const { return awaits_allowance_; }
  /// How many workers have reached the store.
  [[nodiscard]] int connected() const;
  [[nodiscard]] LiveWorkers live_workers() const;
  [[nodiscard]] WorkerState state_of(int number) const { return wake_ups_.state_of(number); }

 private:
  enum class Phase : std::uint8_t { unconfigured, open, backing_off, draining };
  enum class Stage : std::uint8_t { staying, dismissed, finished, lost };
  enum class Memory : std::uint8_t { enough, short_for_growth };

  struct Worker {
    Stage stage = Stage::staying;
    Instant born;
    Instant first_claim = Instant::max();
    int unanswered_pings = 0;
    bool was_idle_holder = false;  ///< at the last heartbeat, and it has not claimed since
  };

  void publish_sequence(std::uint64_t sequence, std::uint64_t last_prompt) override {
    actions_.publish_wake_sequence(sequence, last_prompt);
  }
  void wake(int worker) override { actions_.send(worker, {OrderKind::wake}); }
  void ask_for_survey(Instant now) override;

  [[nodiscard]] bool is_full() const { return std::ssize(workers_) >= bounds_.max; }
  [[nodiscard]] std::size_t count_in(WorkerState state) const;
  void fill_and_look(Instant now);
  void start_worker(Instant now);
  void dismiss(int number);
  void back_off(Instant born, Instant now);
  void end_backoff();
  void retire_spares(Instant now);
  void changed(Instant now);

  Actions& actions_;
  Listener* listener_ = nullptr;
  WakeUpMachine wake_ups_{*this};
  Phase phase_ = Phase::unconfigured;
  Memory memory_ = Memory::enough;
  std::map<int, Worker> workers_;
  Order setup_;
  Bounds bounds_{0, 0};
  int allowed_ = INT_MAX;
  bool awaits_allowance_ = false;
  Duration idle_grace_{};
  int last_number_ = 0;
  std::uint64_t activity_ = 0;
  int deaths_ = 0;  ///< in a row, of young workers without a job
  Instant last_death_;
  Instant next_hold_logged_;
  Deadline backoff_ends_;
  Deadline next_retirement_;
};

}  // namespace queue
