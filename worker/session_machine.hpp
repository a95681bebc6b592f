// A worker's calls to the store, as a state machine (see core/machine.hpp). Outcomes go out with the next call, and are
// kept until the store has confirmed them. After any doubt, `recover` comes before the next exchange.
//
//   unopened --open()--> recovering --last page--> ready --exchange()--> reporting or claiming --reply--> ready
//                         ^  ^  |                    |                       |       |
//                         |  |  | error, or no lease '--verify()--.   error  |       | the store says "recover"
//                         |  |  v                                 |          |       |
//                         |  paused <-----------------------------|----------'       |
//                         '---------------------------------------'------------------'
//
// `paused` ends after a delay, or at verify(). A verify() during a call is owed until that call's reply.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/machine.hpp"
#include "jobs/exchange.hpp"
#include "redis/link.hpp"

namespace queue {

class SessionMachine {
 public:
  class Actions : public MachineActions {
   public:
    /// Answered by `on_exchanged` or `on_call_failed`.
    virtual void exchange(ExchangeRequest request, std::span<const JobOutcome> ended) = 0;
    /// Answered by `on_recovered` or `on_call_failed`.
    virtual void recover(const RecoverRequest& request, std::vector<std::string> held) = 0;
    [[nodiscard]] virtual Duration retry_pause(int failures) = 0;
    /// When the supervisor last reached the store.
    [[nodiscard]] virtual Instant lease_renewed_at() const = 0;
  };

  /// The worker's machine.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The ids of the jobs that the worker has and that have not ended.
    [[nodiscard]] virtual std::vector<std::string> held_jobs() const = 0;
    /// The job is no longer this worker's.
    virtual void on_taken(const std::string& id) = 0;
    virtual void on_claimed(const ClaimAnswer& answer, std::vector<Job> jobs) = 0;
    /// The store and the worker agree again. A claim may have been lost meanwhile.
    virtual void on_recovered() = 0;
  };

  enum class State : std::uint8_t { unopened, recovering, ready, reporting, claiming, paused };

  explicit SessionMachine(Actions& actions) : actions_(actions) {}
  void set_listener(Listener& listener) { listener_ = &listener; }

  // Events from the worker
  void open(std::string supervisor, int worker);
  void report(const std::string& id, Outcome outcome) { outcomes_.push_back({id, std::move(outcome)}); }
  /// Only in the state `ready`.
  void exchange(std::optional<ClaimRequest> claim);
  /// Squares what the worker has with the store, as soon as it can.
  void verify();

  // Events from the store
  void on_exchanged(const ExchangeReply& reply, std::vector<Job> jobs);
  void on_recovered(const RecoverReply& reply, Instant now);
  void on_call_failed(const StoreError& error, Instant now);

  void on_time(Instant now);
  [[nodiscard]] Instant next_deadline() const { return pause_ends_.at(); }

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool has_outcomes() const { return !outcomes_.empty(); }
  /// There are too many outcomes for one call. A claim must then wait, or it could be handed a job whose outcome is
  /// still to be reported.
  [[nodiscard]] bool is_behind() const { return outcomes_that_fit() < outcomes_.size(); }

 private:
  enum class Verification : std::uint8_t { none, owed };

  /// Since the last exchange that got through.
  struct Trouble {
    int failures = 0;
    std::optional<Instant> unreachable_since;
    Instant last_retry;
    bool is_logged = false;
  };

  [[nodiscard]] std::size_t outcomes_that_fit() const;
  void recover(std::string cursor);
  void end_call();
  void pause(Instant now);

  Actions& actions_;
  Listener* listener_ = nullptr;
  State state_ = State::unopened;
  Verification verification_ = Verification::none;
  WorkerCall call_;  ///< the last one
  std::vector<JobOutcome> outcomes_;
  std::size_t outcomes_sent_ = 0;
  Trouble trouble_;
  Deadline pause_ends_;
};

}  // namespace queue
