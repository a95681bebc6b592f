#include "tests/unit/supervisor/sim_worker.hpp"

namespace queue::sim {

Worker::Worker(Fleet& fleet, const PoolShare& pool, int number, Listener listener)
    : fleet_(fleet), world_(fleet.world), pool_(pool), number_(number), listener_(std::move(listener)) {}

void Worker::handle(const Step& event) {
  if (!is_alive_) return;
  event();
  machine_.advance(pool_.status.lease_ends, world_.now());
  if (machine_.is_done()) return exit(false);
  alarm_.set(machine_.next_deadline());
}

void Worker::obey(const Order& order) {
  handle([&] {
    if (order.kind != OrderKind::setup) return machine_.on_order(order);
    policy_ = order.subject;
    empty_search_.forget();
    machine_.on_setup(pool_.supervisor, number_, lease);
  });
}

void Worker::terminate() {
  handle([this] { machine_.on_signal(); });
}

void Worker::orphan() {
  handle([this] { machine_.on_orphaned(world_.now()); });
}

void Worker::exit(bool died) {
  if (!std::exchange(is_alive_, false)) return;
  for (const int attempt : own_attempts()) fleet_.attempts.erase(attempt);
  world_.trace(pool_.supervisor, "worker", number_, died ? "dies" : "exits");
  listener_.on_exit(died, running_ > 0);
}

// The executor

std::vector<int> Worker::own_attempts() const {
  std::vector<int> own;
  for (const auto& [serial, attempt] : fleet_.attempts) {
    if (attempt.worker == this) own.push_back(serial);
  }
  return own;
}

std::vector<std::string> Worker::running_ids() const {
  std::vector<std::string> ids;
  for (const int attempt : own_attempts()) ids.push_back(fleet_.attempts.at(attempt).job);
  return ids;
}

std::optional<int> Worker::free_slots(const std::string& handler) const {
  const auto is_its = [&](const std::string& id) { return fleet_.store.jobs().at(id).plan.handler == handler; };
  return concurrency_of(handler) - static_cast<int>(std::ranges::count_if(running_ids(), is_its));
}

SlotKinds Worker::full_slots() const {
  SlotKinds full;
  for (const std::string_view handler : handlers) {
    if (free_slots(std::string(handler)) == 0) full.push_back(kind_of(handler));
  }
  return full;
}

/// Only a job without a limit may run twice at once, and only when its first pool has lost the lease.
void Worker::check_start(const std::string& job) {
  if (!fleet_.store.is_held_by(job, pool_.supervisor, number_))
    world_.note_breach("held twice: a worker starts " + job + ", which is not its own");
  for (const auto& [serial, other] : fleet_.attempts) {
    if (other.job != job) continue;
    const bool lost_lease = fleet_.store.leases_ended(other.worker->pool_.supervisor) > other.leases_ended;
    if (!lost_lease || fleet_.store.jobs().at(job).plan.limited)
      world_.note_breach("held twice: " + job + " starts while it still runs");
  }
}

bool Worker::start(Job& job, Instant) {
  world_.trace(pool_.supervisor, "worker", number_, "starts", job.id);
  check_start(job.id);
  const int attempt = ++fleet_.last_attempt;
  fleet_.attempts[attempt] = {job.id, this, fleet_.store.leases_ended(pool_.supervisor)};
  ++running_;
  const auto takes = fleet_.store.jobs().at(job.id).plan.takes;
  if (!takes && !fleet_.all_jobs_end) return true;
  const bool pauses = world_.chance(0.05);
  end_after(takes.value_or(1ms), attempt,
            {.kind = pauses ? OutcomeKind::later : OutcomeKind::succeeded, .pause = pauses});
  return true;
}

void Worker::end_after(Duration delay, int attempt, const Outcome& outcome) {
  world_.after(delay, [this, attempt, outcome] {
    const auto ended = fleet_.attempts.extract(attempt);
    if (!ended) return;
    --running_;
    world_.trace(pool_.supervisor, "worker", number_, "ends", ended.mapped().job);
    handle([&] {
      if (!ended.mapped().is_taken) machine_.on_outcome(ended.mapped().job, outcome);
    });
  });
}

void Worker::finish_jobs() {
  for (const int attempt : own_attempts()) end_after(world_.up_to(50ms), attempt, {});
}

void Worker::stop_job(const std::string& id, Stop why) {
  for (const int serial : own_attempts()) {
    Attempt& attempt = fleet_.attempts.at(serial);
    if (attempt.job != id) continue;
    attempt.is_taken = attempt.is_taken || why == Stop::taken;
    end_after(world_.up_to(kill_delay), serial, {OutcomeKind::interrupted});
  }
}

void Worker::stop_all(Stop, Duration grace) {
  for (const int attempt : own_attempts()) end_after(world_.up_to(grace), attempt, {OutcomeKind::interrupted});
}

void Worker::stop_limited(Duration grace) {
  for (const int attempt : own_attempts()) {
    if (fleet_.store.jobs().at(fleet_.attempts.at(attempt).job).plan.limited)
      end_after(world_.up_to(grace), attempt, {OutcomeKind::interrupted});
  }
}

// The claimer

ClaimRequest Worker::compose_claim() {
  asked_ = {pool_.status.wake_sequence, pool_.status.could_use_more, full_slots()};
  if (ahead_) std::erase(asked_.left_out, *ahead_);
  ClaimRequest claim;
  claim.policy = policy_;
  claim.partial = !asked_.left_out.empty();
  claim.peek = asked_.peeked;
  const int ahead = world_.chance(0.2) ? 2 : 0;
  for (const std::string_view handler : handlers) {
    const std::string name(handler);
    if (!has_all(asked_.left_out, {kind_of(name)}))
      claim.offers[name].take = std::max(1, free_slots(name).value_or(0) + ahead);
  }
  return claim;
}

Claimer::Result Worker::take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) {
  ahead_.reset();
  bool again = false;
  if (!jobs.empty()) {
    const std::string& handler = jobs.front().batch->handler;
    const int free = free_slots(handler).value_or(0);
    if (std::ssize(jobs) > std::max(1, free)) ahead_ = kind_of(handler);
    SlotKinds full = full_slots();
    full.insert(std::ranges::lower_bound(full, kind_of(handler)), kind_of(handler));
    again = (answer.more || !asked_.peeked) &&
            (ahead_ || std::ssize(jobs) < free || !empty_search_.covers_all_but(full, pool_.status.last_prompt));
  }
  const Claimed claimed{.wake_sequence = asked_.wake_sequence,
                        .nothing_left = (jobs.empty() || asked_.peeked) && !answer.more && !again,
                        .more = answer.more,
                        .left_out = asked_.left_out};
  empty_search_.note(claimed);
  return {again, claimed};
}

// The link

Step Worker::on_error() {
  return [this] { handle([this] { session_.on_call_failed({StoreFault::unreachable, "no reply"}, world_.now()); }); };
}

void Worker::exchange(ExchangeRequest request, std::span<const JobOutcome> ended) {
  const auto serve = [this, request = std::move(request), ended = std::vector(ended.begin(), ended.end())]() -> Step {
    return [this, served = fleet_.store.exchange(request, ended)] {
      std::vector<Job> jobs;
      for (const std::string& id : served.second) {
        const Batch batch{.handler = fleet_.store.jobs().at(id).plan.handler, .claimed = world_.now()};
        jobs.push_back({.id = id, .batch = std::make_shared<const Batch>(batch)});
      }
      handle([&] { session_.on_exchanged(served.first, jobs); });
    };
  };
  connection_.call(serve, on_error());
}

void Worker::recover(const RecoverRequest& request, std::vector<std::string> held) {
  const auto serve = [this, request, held = std::move(held), arrivals = std::make_shared<int>()]() -> Step {
    // The one repeat that the protocol cannot bear: the store forgets a released worker, so a copy of its recover and
    // then a copy of its next claim would strand jobs. Link never sends a call again that may have run.
    if (++*arrivals > 1 && !is_alive_) return [] {};
    return [this, reply = fleet_.store.recover(request, held)] {
      handle([&] { session_.on_recovered(reply, world_.now()); });
    };
  };
  connection_.call(serve, on_error());
}

}  // namespace queue::sim
