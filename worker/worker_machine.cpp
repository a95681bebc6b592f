#include "worker/worker_machine.hpp"

#include <algorithm>
#include <utility>

namespace queue {
namespace {

/// Outcomes wait this long for the claim that a batch ends with.
constexpr Duration longest_unreported = 10ms;
/// For a worker without a supervisor to report its jobs.
constexpr Duration orphan_patience = 1s;

}  // namespace

WorkerMachine::WorkerMachine(Actions& actions, SessionMachine& session) : actions_(actions), session_(session) {
  session.set_listener(*this);
}

// Events

void WorkerMachine::on_setup(const std::string& supervisor, int number, Duration lease) {
  lease_margin_ = std::min(lease / 5, kill_delay * 2);
  if (session_.state() == SessionMachine::State::unopened) return session_.open(supervisor, number);
  // These jobs, and those of a claim that is under way, were charged as the old config has it.
  arrivals_ = Arrivals::give_back;
  give_back();
  // A claim that named the old policy got nothing, and may yet have answered the reload's wake-up.
  search_ = Search::due;
}

void WorkerMachine::on_order(const Order& order) {
  switch (order.kind) {
    case OrderKind::wake: search_ = Search::due; return last_report_.reset();
    case OrderKind::cancel: return drop(order.subject, Stop::cancelled);
    case OrderKind::verify: return session_.verify();
    case OrderKind::ping: return actions_.send({});
    case OrderKind::drain: return drain();
    case OrderKind::stop: drain(); return actions_.stop_all(Stop::shutdown, kill_delay);
    case OrderKind::setup: return;
  }
}

void WorkerMachine::drain() {
  if (phase_ == Phase::working) phase_ = Phase::draining;
}

/// Without a supervisor nobody renews the lease, so the jobs go back at once.
void WorkerMachine::on_orphaned(Instant now) {
  actions_.stop_all(phase_ == Phase::working ? Stop::orphaned : Stop::shutdown, 0s);
  phase_ = std::max(phase_, Phase::orphaned);
  give_up_.set(now + orphan_patience);
}

void WorkerMachine::on_outcome(const std::string& id, Outcome outcome) {
  const bool pauses = outcome.pause;
  session_.report(id, std::move(outcome));
  search_ = Search::due;
  if (!pauses) return;
  // Jobs that were claimed before the store hears of the pause must wait for its end too.
  arrivals_ = Arrivals::give_back;
  give_back();
}

void WorkerMachine::on_claimed(const ClaimAnswer& answer, std::vector<Job> jobs) {
  const Claimer::Result result = actions_.take_answer(answer, jobs);
  if (result.again) search_ = Search::due;
  unreported_claim_ = result.claimed;
  std::ranges::move(jobs, std::back_inserter(unstarted_));
  if (arrivals_ == Arrivals::give_back) give_back();
}

std::vector<std::string> WorkerMachine::held_jobs() const {
  std::vector<std::string> ids = actions_.running_ids();
  for (const Job& job : unstarted_) ids.push_back(job.id);
  return ids;
}

void WorkerMachine::drop(const std::string& id, Stop why) {
  actions_.stop_job(id, why);
  const auto is_it = [&](const Job& job) { return job.id == id; };
  if (std::erase_if(unstarted_, is_it) > 0 && why != Stop::taken) on_outcome(id, {OutcomeKind::unstarted});
}

void WorkerMachine::give_back() {
  for (const Job& job : unstarted_) session_.report(job.id, {OutcomeKind::unstarted});
  if (!unstarted_.empty()) search_ = Search::due;
  unstarted_.clear();
  actions_.stop_taking_ahead();
}

// What follows from them

Instant WorkerMachine::next_deadline() const {
  return std::min({hold_ends_.at(), outcomes_due_.at(), lease_guard_.at(), give_up_.at(), session_.next_deadline()});
}

void WorkerMachine::advance(Instant lease_ends, Instant now) {
  if (give_up_.expire(now)) phase_ = Phase::done;
  if (phase_ == Phase::done || session_.state() == SessionMachine::State::unopened) return;
  for (Deadline* deadline : {&hold_ends_, &outcomes_due_, &lease_guard_}) deadline->expire(now);
  session_.on_time(now);
  if (now >= std::exchange(lease_ends_, lease_ends)) lease_ = Lease::lapsed;
  if (phase_ != Phase::working) actions_.expect_shutdown();
  // A job that the store has given to another worker ends without an outcome, but frees a slot all the same.
  if (actions_.running() < last_running_) search_ = Search::due;
  start_unstarted(now);
  last_running_ = actions_.running();
  actions_.flush(!unstarted_.empty());
  guard_lease(now);
  call_store(now);
  report_claim();
  if (phase_ != Phase::working) finish_draining();
}

void WorkerMachine::start_unstarted(Instant now) {
  if (unstarted_.empty()) return;
  const std::shared_ptr<const Batch> batch = unstarted_.front().batch;
  const bool is_leased = lease_ == Lease::unbroken && lease_left(now) > 0s;
  if (phase_ != Phase::working || !is_leased || !actions_.free_slots(batch->handler)) return give_back();
  while (!unstarted_.empty() && actions_.free_slots(batch->handler) > 0) {
    if (!actions_.start(unstarted_.front(), now)) return give_back();
    unstarted_.pop_front();
    ++starts_since_report_;
  }
  if (unstarted_.empty()) return;
  if (now >= batch->claimed + longest_hold) return give_back();
  hold_ends_.set_unless_sooner(batch->claimed + longest_hold);
}

void WorkerMachine::guard_lease(Instant now) {
  if (actions_.running() == 0) return;
  const Duration left = lease_left(now);
  if (lease_ == Lease::unbroken && left > 0s) return lease_guard_.set_unless_sooner(now + left);
  // Half of the margin goes to the TERM, and the rest is for the KILL to take effect.
  actions_.stop_limited(lease_margin_ / 2);
}

void WorkerMachine::call_store(Instant now) {
  if (session_.state() != SessionMachine::State::ready) return;
  const bool wants_jobs =
      search_ == Search::due && phase_ == Phase::working && unstarted_.empty() && actions_.can_take_jobs();
  if (wants_jobs && lease_left(now) > 0s && !session_.is_behind()) {
    search_ = Search::resting;
    lease_ = Lease::unbroken;
    arrivals_ = Arrivals::keep;
    session_.exchange(actions_.compose_claim());
  } else if (session_.has_outcomes() && (unstarted_.empty() || now - last_call_ >= longest_unreported)) {
    session_.exchange(std::nullopt);
  } else {
    if (session_.has_outcomes()) outcomes_due_.set_unless_sooner(now + longest_unreported);
    return;
  }
  last_call_ = now;
}

/// A worker that is about to claim again counts as busy, since it needs no waking. One whose warm process is booting is
/// not idle, so that it is not retired and --once does not end.
void WorkerMachine::report_claim() {
  if (!unreported_claim_) return;
  Claimed claimed = *std::exchange(unreported_claim_, std::nullopt);
  const bool is_looking =
      session_.state() != SessionMachine::State::ready || search_ == Search::due || !unstarted_.empty();
  claimed.state = is_looking || !actions_.has_free_slot()           ? WorkerState::busy
                  : actions_.running() > 0 || actions_.is_booting() ? WorkerState::has_room
                                                                    : WorkerState::idle;
  claimed.full = actions_.full_slots();
  const bool is_known = last_report_ && claimed.state == last_report_->state && claimed.state != WorkerState::idle &&
                        (claimed.state == WorkerState::busy ||
                         (claimed.wake_sequence == last_report_->wake_sequence && claimed.full == last_report_->full));
  if (is_known && !claimed.more) return;
  claimed.worked = std::exchange(starts_since_report_, 0) > 0;
  last_report_ = claimed;
  actions_.send({claimed});
}

void WorkerMachine::finish_draining() {
  if (actions_.running() > 0) return;
  actions_.retire_all();
  // The reply to a claim may bring jobs, which must then be given back.
  if (actions_.has_processes() || session_.has_outcomes() || session_.state() == SessionMachine::State::claiming)
    return;
  phase_ = Phase::done;
}

}  // namespace queue
