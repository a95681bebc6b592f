#include "fleet/membership_machine.hpp"

#include <algorithm>
#include <utility>

namespace queue {
namespace {

constexpr int beats_a_lease = 5;
constexpr Duration longest_beat = 2s;
/// While maintenance is left over, this pause lets other clients use Redis.
constexpr Duration shortest_beat = 1ms;
/// For the pool that a hint has named to claim the job, before this one tries too.
constexpr Duration standby_time = 50ms;

}  // namespace

MembershipMachine::MembershipMachine(Actions& actions, Duration lease)
    : actions_(actions), lease_(lease), beat_interval_(std::min(lease / beats_a_lease, longest_beat)) {}

bool MembershipMachine::is_settled() const {
  return store_answers() && !owed_.contains(Call::join) && !owed_release_ && neighbours_.dead.empty() &&
         !neighbours_.some_dying;
}

void MembershipMachine::publish(Policy policy, Instant now) {
  policy_ = std::move(policy);
  publication_ = Publication::unsent;
  owed_.insert(Call::join);
  next_call(now);
}

void MembershipMachine::set_capabilities(Capabilities capabilities, Instant now) {
  if (capabilities == capabilities_) return;
  capabilities_ = std::move(capabilities);
  owed_.insert(Call::join);
  next_call(now);
}

void MembershipMachine::release(OutcomeKind kind, Instant now) {
  if (owed_release_ != OutcomeKind::died) owed_release_ = kind;
  next_call(now);
}

void MembershipMachine::beat_within(Duration delay, Instant now) {
  next_beat_.set_unless_sooner(now + std::max(delay, shortest_beat));
}

Instant MembershipMachine::next_deadline() const {
  return std::min({next_beat_.at(), pause_ends_.at(), next_look_.at(), standby_ends_.at()});
}

void MembershipMachine::on_time(Instant now) {
  if (now < next_deadline()) return;
  if (next_beat_.expire(now)) owed_.insert(Call::beat);
  if (pause_ends_.expire(now)) call_ = Call::none;
  if (next_look_.expire(now)) look_at_neighbours(now);
  if (standby_ends_.expire(now)) listener_->on_work_possible(now);
  next_call(now);
}

// Calls

void MembershipMachine::next_call(Instant now) {
  if (call_ != Call::none || has_begun_to_leave() || publication_ == Publication::no_policy) return;
  sent_ = now;
  if (owed_.erase(Call::join) > 0) {
    join();
  } else if (owed_.erase(Call::beat) > 0) {
    call_ = Call::beat;
    next_beat_.set(now + beat_interval_);
    actions_.beat();
  } else if (owed_release_) {
    release_ = {listener_->live_workers(), "", *owed_release_};
    release_from("");
  } else if (!neighbours_.dead.empty()) {
    call_ = Call::remove_neighbour;
    actions_.remove_neighbour(neighbours_.dead.back());
  } else {
    end_outage(now);
  }
}

/// Comes last in the handling of a reply, so that calls which the listener asks for meanwhile wait until then.
void MembershipMachine::end_call(Instant now) {
  call_ = Call::none;
  next_call(now);
}

void MembershipMachine::join() {
  call_ = Call::join;
  if (publication_ == Publication::unsent) publication_ = Publication::sent;
  actions_.join({.digest = policy_.digest,
                 .without = capabilities_.without,
                 .queues = capabilities_.queues.empty() ? std::nullopt : std::optional(capabilities_.queues),
                 .lease = std::chrono::milliseconds(whole_ms(lease_)),
                 .beat = std::chrono::milliseconds(whole_ms(beat_interval_)),
                 .draining = capabilities_.draining,
                 .publishes = publication_ != Publication::in_force,
                 .number = ++joins_});
}

void MembershipMachine::on_joined(const JoinReply& reply, Instant now) {
  if (has_begun_to_leave()) return;
  if (reply.status == JoinStatus::missing || reply.status == JoinStatus::again) {
    owed_.insert(Call::join);
    next_piece_ = 0;
    return reply.status == JoinStatus::missing ? on_policy_put(now) : end_call(now);
  }
  if (std::exchange(phase_, Phase::member) == Phase::outside) {
    subscription_ = Subscription::requested;
    actions_.subscribe();
  } else if (reply.status == JoinStatus::joined) {
    actions_.write_log(log::Level::warn, "the store had ended this supervisor's lease, or lost it; joined again", {});
    trust_ = Trust::doubted;
  }
  owed_.insert(Call::beat);
  look_at_neighbours(now);
  actions_.publish_lease(sent_ + lease_);
  // A policy that came while this call was under way is still `unsent`.
  if (publication_ == Publication::sent) {
    publication_ = Publication::in_force;
    listener_->on_published(reply.profiles, now);
  }
  if (std::exchange(trust_, Trust::sound) == Trust::doubted) {
    release(OutcomeKind::interrupted, now);
    listener_->on_recovered(now);
  }
  end_call(now);
}

void MembershipMachine::on_policy_put(Instant now) {
  if (has_begun_to_leave()) return;
  if (next_piece_ >= policy_.pieces.size()) return end_call(now);
  call_ = Call::put_policy;
  actions_.put_policy(policy_.pieces[next_piece_++]);
}

void MembershipMachine::on_beat(const BeatReply& reply, Instant now) {
  if (has_begun_to_leave()) return;
  if (reply.lost) {
    owed_.insert(Call::join);
    return end_call(now);
  }
  actions_.publish_lease(sent_ + lease_);
  beat_before_maintenance(reply.next_ms.value_or(0ms), now);
  if (reply.reaped) {
    actions_.write_log(log::Level::warn, "a supervisor's lease ran out; its jobs are put back",
                       {{"supervisor", *reply.reaped}});
  }
  // Behind a proxy, or after a restore in place, this is the only sign that Redis has gone back.
  if (reply.last_join.value_or(joins_) < joins_) doubt_store();
  listener_->on_holders(reply.holders, now);
  if (reply.moves) actions_.move_runs();
  for (const std::string& job : reply.cancelled) listener_->on_cancel(job);
  end_call(now);
}

/// The delay is capped while it is in milliseconds: one that means "never" would overflow a Duration.
void MembershipMachine::beat_before_maintenance(std::chrono::milliseconds delay, Instant now) {
  beat_within(std::min(delay, std::chrono::milliseconds(whole_ms(beat_interval_))), now);
}

void MembershipMachine::release_from(std::string cursor) {
  call_ = Call::release;
  release_.cursor = std::move(cursor);
  actions_.release(release_);
}

void MembershipMachine::on_released(const std::string& cursor, Instant now) {
  if (has_begun_to_leave()) return;
  // A worker that has gone meanwhile may have jobs in the pages already scanned, so the release starts again.
  if (listener_->live_workers() != release_) return end_call(now);
  if (!cursor.empty()) return release_from(cursor);
  owed_release_.reset();
  listener_->on_work_possible(now);
  end_call(now);
}

void MembershipMachine::look_at_neighbours(Instant now) {
  const Neighbours::Findings found = actions_.look_at_neighbours();
  neighbours_.some_dying = found.some_dying;
  // At the front, since a call under way is for the last one.
  neighbours_.dead.insert(neighbours_.dead.begin(), found.dead.begin(), found.dead.end());
  next_look_.set(now + (found.some_dying ? 20ms : 500ms));
}

void MembershipMachine::on_neighbour_removed(Instant now) {
  if (has_begun_to_leave()) return;
  neighbours_.dead.pop_back();
  listener_->on_work_possible(now);
  end_call(now);
}

// Faults

/// The store may come back without what it was told, so it is told everything again.
void MembershipMachine::doubt_store() {
  trust_ = Trust::doubted;
  owed_.insert(Call::join);
}

void MembershipMachine::on_call_failed(const StoreError& error, Instant now) {
  if (has_begun_to_leave()) return;
  const bool is_new_fault = !outage_ || outage_->fault != error.fault();
  if (!outage_) outage_ = Outage{now, error.fault()};
  outage_->fault = error.fault();
  doubt_store();
  call_ = Call::paused;
  pause_ends_.set(now + std::min(actions_.retry_pause(++outage_->failures), beat_interval_));
  listener_->on_store_failed(error, elapsed(outage_->since, now), now);
  if (!is_new_fault || has_begun_to_leave()) return;
  if (awaits_upgrade()) {
    return actions_.write_log(log::Level::warn, "waiting for the last pool of an earlier release to stop",
                              {{"detail", error.what()}});
  }
  const bool is_silent = error.fault() == StoreFault::unreachable;
  actions_.write_log(log::Level::warn, is_silent ? "the store does not answer; trying again" : "the store refuses",
                     {{"error", error.what()}});
}

/// Only once every call has got through: a store that takes some and refuses others must not flood the log.
void MembershipMachine::end_outage(Instant now) {
  if (const auto outage = std::exchange(outage_, std::nullopt)) {
    actions_.write_log(log::Level::info, "the store answers",
                       {{"store", actions_.store_name()}, {"after", format_duration(elapsed(outage->since, now))}});
  }
}

// Hints

void MembershipMachine::on_subscribed(Instant now) {
  // A quick restart or failover may fail no call, and yet have undone writes. It always breaks the subscription.
  if (std::exchange(subscription_, Subscription::made) == Subscription::made) doubt_store();
  beat_within(0s, now);
  listener_->on_work_possible(now);
}

void MembershipMachine::on_hint(const Hint& hint, Instant now) {
  switch (hint.kind) {
    case Hint::Kind::wake: standby_ends_.clear(); return listener_->on_work_possible(now);
    case Hint::Kind::standby: return standby_ends_.set_unless_sooner(now + standby_time);
    case Hint::Kind::served: return standby_ends_.clear();
    case Hint::Kind::move: return actions_.move_runs();
    case Hint::Kind::due: return beat_before_maintenance(hint.delay, now);
    case Hint::Kind::cancel:
      listener_->on_cancel(hint.job);
      // The worker may not have had the job yet; the heartbeat's reply lists the job again.
      return beat_within(100ms, now);
    case Hint::Kind::restart: return listener_->on_restart();
    case Hint::Kind::unknown: return;
  }
}

// Leaving

void MembershipMachine::leave() {
  // A first join that is under way may yet make a lease.
  if (phase_ == Phase::outside && (call_ != Call::join || outage_)) return on_left();
  phase_ = Phase::leaving;
  // This heartbeat carries what the last jobs have added to the profiles.
  actions_.beat();
  actions_.leave();
}

void MembershipMachine::on_leave_failed() {
  if (outage_ || phase_ == Phase::leaving_again) return on_left();
  // Only the connection may be at fault, and a lease that is left behind keeps its limits in force.
  phase_ = Phase::leaving_again;
  actions_.leave();
}

}  // namespace queue
