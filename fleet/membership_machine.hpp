// A supervisor's place in the fleet, as a state machine (see core/machine.hpp): publishes its policy, keeps its lease,
// has the jobs of its lost workers put back, and passes on the store's hints.
//
// Phase:   outside --first join--> member --leave()--> leaving --reply--> left
//             |                                           '--error--> leaving_again --reply or error--> left
//             '--leave()--> left, or leaving if the first join is under way
//
// Call:    One at a time, so that each sees the effect of the one before. Of the calls that are owed, the first goes.
//
//                   .--> join --missing--> put_policy (each piece) ----.
//                   |--> beat -----------------------------------------|
//          none ----|--> release (each page) --------------------------|--reply--> none
//           ^       '--> remove_neighbour -----------------------------'
//           '------------------- paused <--------error, from any call
//
// Trust:   sound --a call fails, the lease or a join was lost, or the subscription broke--> doubted
//          doubted --join, then a release and on_recovered--> sound
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/machine.hpp"
#include "fleet/calls.hpp"
#include "fleet/neighbours.hpp"
#include "fleet/policy.hpp"
#include "redis/link.hpp"

namespace queue {

/// What the fleet knows of a supervisor, beside its policy.
struct Capabilities {
  std::vector<std::string> queues;   ///< empty: all
  std::vector<std::string> without;  ///< handlers that it has and cannot run
  bool draining = false;
  bool operator==(const Capabilities&) const = default;
};

class MembershipMachine {
 public:
  class Actions : public MachineActions {
   public:
    // Calls to the store. Each is answered later by the event that it names, or by `on_call_failed`.
    virtual void join(JoinRequest request) = 0;                          ///< on_joined
    virtual void put_policy(const std::vector<std::string>& piece) = 0;  ///< on_policy_put
    virtual void beat() = 0;                                             ///< on_beat
    virtual void release(const ReleaseRequest& request) = 0;             ///< on_released
    virtual void remove_neighbour(const std::string& supervisor) = 0;    ///< on_neighbour_removed
    /// Answered by `on_left` or `on_leave_failed`.
    virtual void leave() = 0;
    /// Answered by `on_subscribed` each time that the subscription is made, and by `on_hint`.
    virtual void subscribe() = 0;

    virtual void publish_lease(Instant ends) = 0;
    virtual void move_runs() = 0;
    [[nodiscard]] virtual Neighbours::Findings look_at_neighbours() = 0;
    [[nodiscard]] virtual Duration retry_pause(int failures) = 0;
    [[nodiscard]] virtual std::string store_name() const = 0;
  };

  /// The supervisor's machine.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The policy that was last given to `publish` is in force.
    virtual void on_published(const std::string& profiles, Instant now) = 0;
    /// The store is back, and may have lost writes or ended the lease.
    virtual void on_recovered(Instant now) = 0;
    /// A job may have become claimable.
    virtual void on_work_possible(Instant now) = 0;
    virtual void on_cancel(const std::string& job) = 0;
    virtual void on_restart() = 0;
    /// At each heartbeat: the workers for which the store has running jobs.
    virtual void on_holders(const std::vector<int>& workers, Instant now) = 0;
    /// At each failed call.
    virtual void on_store_failed(const StoreError& error, Duration out_for, Instant now) = 0;
    [[nodiscard]] virtual LiveWorkers live_workers() const = 0;
  };

  MembershipMachine(Actions& actions, Duration lease);
  void set_listener(Listener& listener) { listener_ = &listener; }

  // Events from the supervisor
  void publish(Policy policy, Instant now);
  void set_capabilities(Capabilities capabilities, Instant now);
  /// Has the jobs of workers that are gone put back, with the outcome `died` or `interrupted`.
  void release(OutcomeKind kind, Instant now);
  void beat_within(Duration delay, Instant now);
  void leave();

  // Events from the store
  void on_joined(const JoinReply& reply, Instant now);
  void on_policy_put(Instant now);
  void on_beat(const BeatReply& reply, Instant now);
  void on_released(const std::string& cursor, Instant now);
  void on_neighbour_removed(Instant now);
  void on_call_failed(const StoreError& error, Instant now);
  void on_left() { phase_ = Phase::left; }
  void on_leave_failed();
  void on_subscribed(Instant now);
  void on_hint(const Hint& hint, Instant now);

  void on_time(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] Duration lease() const { return lease_; }
  [[nodiscard]] Duration beat_interval() const { return beat_interval_; }
  [[nodiscard]] bool has_joined() const { return subscription_ != Subscription::none; }
  [[nodiscard]] bool has_left() const { return phase_ == Phase::left; }
  [[nodiscard]] bool store_answers() const { return has_joined() && !outage_; }
  [[nodiscard]] bool awaits_upgrade() const { return outage_ && outage_->fault == StoreFault::awaits_upgrade; }
  /// The store answers, and has been told all that it should know.
  [[nodiscard]] bool is_settled() const;

 private:
  enum class Phase : std::uint8_t { outside, member, leaving, leaving_again, left };
  enum class Call : std::uint8_t { none, join, put_policy, beat, release, remove_neighbour, paused };
  enum class Trust : std::uint8_t { sound, doubted };
  enum class Publication : std::uint8_t { no_policy, unsent, sent, in_force };
  enum class Subscription : std::uint8_t { none, requested, made };

  struct Outage {
    Instant since;
    StoreFault fault;
    int failures = 0;
  };

  [[nodiscard]] bool has_begun_to_leave() const { return phase_ >= Phase::leaving; }
  void doubt_store();
  void end_call(Instant now);
  void next_call(Instant now);
  void join();
  void beat_before_maintenance(std::chrono::milliseconds delay, Instant now);
  void release_from(std::string cursor);
  void look_at_neighbours(Instant now);
  void end_outage(Instant now);

  Actions& actions_;
  Listener* listener_ = nullptr;
  Duration lease_;
  Duration beat_interval_;

  Phase phase_ = Phase::outside;
  Call call_ = Call::none;
  Trust trust_ = Trust::sound;
  Publication publication_ = Publication::no_policy;
  Subscription subscription_ = Subscription::none;
  std::optional<Outage> outage_;

  Policy policy_;
  Capabilities capabilities_;
  std::set<Call> owed_;                      ///< of `join` and `beat`
  std::optional<OutcomeKind> owed_release_;  ///< stays until its last page is answered
  Neighbours::Findings neighbours_;          ///< each of its `dead` is owed a `remove_neighbour`

  Instant sent_;  ///< the call under way. A lease counts from here, since the store's count cannot start sooner
  std::int64_t joins_ = 0;
  std::size_t next_piece_ = 0;
  ReleaseRequest release_;

  Deadline next_beat_;
  Deadline pause_ends_;
  Deadline next_look_;
  Deadline standby_ends_;
};

}  // namespace queue
