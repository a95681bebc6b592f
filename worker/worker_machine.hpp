// A worker, as a state machine (see core/machine.hpp): when it claims, starts, gives back and reports jobs. An event
// only records what happened; `advance` must follow, and does whatever can then be done.
//
// Phase:   working --drain, stop, TERM or INT--> draining --no job, outcome or process is left--> done
//             '--------------the supervisor dies--'--> orphaned --the same, or a second has passed--> done
//
// Search:  due --a claim is sent--> resting
//           ^--------------------------'  a wake-up, a job ends or goes back, the claim suggests another, a recovery
//                                       or a reload
//          A resting worker claims nothing. It reports each claim's result to the supervisor, unless the supervisor
//          knows it already; after a wake-up it always does. See supervisor/wake_up_machine.hpp.
//
// Lease:   unbroken --it ends before the worker has seen it renewed--> lapsed --a claim is sent--> unbroken
//          After a lapse, jobs from earlier claims may be another pool's, however long the lease now has to run. So
//          those that have not started go back, and those that hold a limit are ended.
#pragma once

#include <deque>

#include "worker/claimer.hpp"
#include "worker/session_machine.hpp"

namespace queue {

class WorkerMachine final : SessionMachine::Listener {
 public:
  class Actions {
   public:
    virtual ~Actions() = default;
    virtual void send(const WorkerMessage& message) = 0;

    // See Executor. Each job that is started ends with `on_outcome`, unless it is stopped as `taken`.
    [[nodiscard]] virtual int running() const = 0;
    [[nodiscard]] virtual std::vector<std::string> running_ids() const = 0;
    [[nodiscard]] virtual bool is_booting() const = 0;
    [[nodiscard]] virtual bool has_processes() const = 0;
    /// Nothing if the config no longer has the handler.
    [[nodiscard]] virtual std::optional<int> free_slots(const std::string& handler) const = 0;
    [[nodiscard]] virtual SlotKinds full_slots() const = 0;
    [[nodiscard]] virtual bool start(Job& job, Instant now) = 0;
    virtual void flush(bool more_coming) = 0;
    virtual void stop_job(const std::string& id, Stop why) = 0;
    virtual void stop_all(Stop why, Duration grace) = 0;
    virtual void stop_limited(Duration grace) = 0;
    virtual void expect_shutdown() = 0;
    virtual void retire_all() = 0;

    // See Claimer.
    [[nodiscard]] virtual bool can_take_jobs() const = 0;
    [[nodiscard]] virtual bool has_free_slot() const = 0;
    virtual void stop_taking_ahead() = 0;
    [[nodiscard]] virtual ClaimRequest compose_claim() = 0;
    [[nodiscard]] virtual Claimer::Result take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) = 0;
  };

  WorkerMachine(Actions& actions, SessionMachine& session);

  /// After the executor has taken the setup.
  void on_setup(const std::string& supervisor, int number, Duration lease);
  /// Any order but `setup`.
  void on_order(const Order& order);
  /// TERM or INT. A service manager may signal every process of the service.
  void on_signal() { drain(); }
  void on_orphaned(Instant now);
  void on_outcome(const std::string& id, Outcome outcome);
  /// A claim could bring more than the last did, for a reason of the worker's own: a warm process has booted, say.
  void on_work_possible() { search_ = Search::due; }

  /// `lease_ends` must have been read before `now`, or a worker that was frozen between the two would miss a lapse.
  void advance(Instant lease_ends, Instant now);
  [[nodiscard]] Instant next_deadline() const;
  [[nodiscard]] bool is_done() const { return phase_ == Phase::done; }

 private:
  enum class Phase : std::uint8_t { working, draining, orphaned, done };
  enum class Search : std::uint8_t { due, resting };
  enum class Lease : std::uint8_t { unbroken, lapsed };
  /// What becomes of the jobs of the claim under way.
  enum class Arrivals : std::uint8_t { keep, give_back };

  [[nodiscard]] std::vector<std::string> held_jobs() const override;
  void on_taken(const std::string& id) override { drop(id, Stop::taken); }
  void on_claimed(const ClaimAnswer& answer, std::vector<Job> jobs) override;
  void on_recovered() override { search_ = Search::due; }

  void drain();
  void drop(const std::string& id, Stop why);
  void give_back();
  [[nodiscard]] Duration lease_left(Instant now) const { return elapsed(now, lease_ends_) - lease_margin_; }
  void start_unstarted(Instant now);
  void guard_lease(Instant now);
  void call_store(Instant now);
  void report_claim();
  void finish_draining();

  Actions& actions_;
  SessionMachine& session_;
  Phase phase_ = Phase::working;
  Search search_ = Search::due;
  Lease lease_ = Lease::unbroken;
  Arrivals arrivals_ = Arrivals::keep;

  std::deque<Job> unstarted_;  ///< claimed, and waiting for a slot
  Instant lease_ends_;
  Duration lease_margin_{};  ///< how long before the lease's end a job that holds a limit is ended
  Instant last_call_;
  int last_running_ = 0;
  std::optional<Claimed> unreported_claim_;
  std::optional<Claimed> last_report_;  ///< nothing while the supervisor awaits one
  std::size_t starts_since_report_ = 0;

  Deadline hold_ends_;
  Deadline outcomes_due_;
  Deadline lease_guard_;
  Deadline give_up_;
};

}  // namespace queue
