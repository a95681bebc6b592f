#include "supervisor/pool_machine.hpp"

#include <algorithm>
#include <utility>

namespace queue {
namespace {

/// A worker that has lived this long did not die of whatever killed the one before it.
constexpr Duration settled_age = 10s;
/// A pool that is full of jobs is let go and held again as each job ends, which must not flood the log.
constexpr Duration between_hold_logs = 30s;

}  // namespace

void PoolMachine::configure(std::string setup, Duration idle_grace) {
  if (phase_ == Phase::unconfigured) phase_ = Phase::open;
  setup_ = {OrderKind::setup, std::move(setup)};
  idle_grace_ = idle_grace;
  tell_all(setup_);
}

void PoolMachine::set_bounds(Bounds bounds, Instant now) {
  bounds_ = bounds;
  fill_and_look(now);
}

void PoolMachine::allow_up_to(int workers, Instant now) {
  allowed_ = workers;
  if (std::ssize(workers_) < allowed_ && std::exchange(awaits_allowance_, false)) fill_and_look(now);
}

/// Starts workers up to the minimum, and has the backlog looked at for any more.
void PoolMachine::fill_and_look(Instant now) {
  grow({}, now, now);
  on_work_possible(now);
  changed(now);
}

void PoolMachine::tell_all(const Order& order) {
  for (const auto& [number, worker] : workers_) actions_.send(number, order);
}

Instant PoolMachine::next_deadline() const {
  return std::min({wake_ups_.next_deadline(), backoff_ends_.at(), next_retirement_.at()});
}

void PoolMachine::on_time(Instant now) {
  wake_ups_.on_time(now);
  if (backoff_ends_.expire(now)) {
    end_backoff();
    fill_and_look(now);
  }
  if (next_retirement_.expire(now)) changed(now);
}

// Growing

void PoolMachine::start_worker(Instant now) {
  const int number = ++last_number_;
  if (!actions_.start_worker(number)) {
    deaths_ = std::max(deaths_, 1);
    return back_off(now, now);
  }
  workers_[number] = {.born = now};
  wake_ups_.add_worker(number, now);
  actions_.send(number, setup_);
}

Growth PoolMachine::grow(GrowthSnapshot snapshot, Instant counted_at, Instant now) {
  if (phase_ != Phase::open) return {};
  snapshot.workers = static_cast<int>(workers_.size());
  for (const auto& [number, worker] : workers_) snapshot.starting += worker.first_claim > counted_at ? 1 : 0;
  Growth growth = decide_growth(snapshot, bounds_);
  if (const int allowed = std::max(0, allowed_ - snapshot.workers); growth.add > allowed) {
    growth = {allowed, Constraint::connections};
    awaits_allowance_ = true;
  }
  const Memory memory = growth.constraint == Constraint::memory ? Memory::short_for_growth : Memory::enough;
  const bool memory_changed = std::exchange(memory_, memory) != memory;
  for (int left = growth.add; left > 0 && phase_ == Phase::open; --left) start_worker(now);
  if (growth.add > 0) {
    const bool for_backlog = snapshot.workers + growth.add > bounds_.min;
    actions_.write_log(log::Level::info, "pool grows",
                       {{"workers", workers_.size()}, {"reason", for_backlog ? "backlog" : "min"}});
  } else if (memory_changed && memory == Memory::short_for_growth && now >= next_hold_logged_) {
    next_hold_logged_ = now + between_hold_logs;
    actions_.write_log(log::Level::info, "pool holds", {{"workers", workers_.size()}, {"reason", "memory"}});
  }
  if (growth.add > 0 || memory_changed) changed(now);
  return growth;
}

// Waking

void PoolMachine::on_work_possible(Instant now) {
  ++activity_;
  wake_ups_.on_work_possible(now);
}

void PoolMachine::ask_for_survey(Instant now) {
  if (!is_full()) listener_->on_short_handed(now);
}

void PoolMachine::on_nothing_found(std::uint64_t sequence, Instant now) {
  memory_ = Memory::enough;
  wake_ups_.on_nothing_found(sequence, now);
  changed(now);
}

void PoolMachine::on_message(int number, const WorkerMessage& message, Instant now) {
  Worker& worker = workers_.at(number);
  worker.unanswered_pings = 0;
  if (!message.claimed || worker.stage == Stage::finished || worker.stage == Stage::lost) return;
  worker.first_claim = std::min(worker.first_claim, now);
  worker.was_idle_holder = false;
  if (message.claimed->nothing_left && message.claimed->left_out.empty()) memory_ = Memory::enough;
  ++activity_;
  wake_ups_.on_claimed(number, *message.claimed, now);
  changed(now);
}

void PoolMachine::changed(Instant now) {
  retire_spares(now);
  const bool has_spare = std::ranges::any_of(workers_, [&](const auto& each) {
    return wake_ups_.has_slot_for_any_job(each.first) || each.second.first_claim == Instant::max();
  });
  actions_.publish_could_use_more(has_spare || !is_full());
  listener_->on_pool_changed(now);
}

// Shrinking

void PoolMachine::dismiss(int number) {
  Stage& stage = workers_.at(number).stage;
  if (stage == Stage::staying) stage = Stage::dismissed;
  wake_ups_.exclude_worker(number);
  actions_.send(number, {OrderKind::drain});
}

void PoolMachine::retire_spares(Instant now) {
  std::vector<int> staying;
  std::vector<std::optional<Duration>> idle_for;
  for (const auto& [number, worker] : workers_) {
    if (worker.stage != Stage::staying) continue;
    staying.push_back(number);
    idle_for.push_back(wake_ups_.idle_for(number, now));
  }
  const auto retired = decide_retirements(idle_for, bounds_, idle_grace_);
  for (const std::size_t place : retired) {
    dismiss(staying[place]);
    idle_for[place].reset();
  }
  const std::size_t left = staying.size() - retired.size();
  if (!retired.empty()) {
    actions_.write_log(log::Level::info, "pool shrinks",
                       {{"workers", left}, {"reason", std::cmp_greater(staying.size(), bounds_.max) ? "max" : "idle"}});
  }
  if (std::cmp_less_equal(left, bounds_.min)) return;
  if (const auto longest = std::ranges::max(idle_for)) next_retirement_.set_unless_sooner(now + idle_grace_ - *longest);
}

void PoolMachine::drain() {
  phase_ = Phase::draining;
  wake_ups_.close();
  for (const auto& [number, worker] : workers_) dismiss(number);
}

void PoolMachine::kill_all() {
  for (const auto& [number, worker] : workers_) actions_.kill(number);
}

// Deaths

void PoolMachine::ping(int patience) {
  for (auto& [number, worker] : workers_) {
    actions_.send(number, {OrderKind::ping});
    if (worker.unanswered_pings++ != patience) continue;
    actions_.write_log(log::Level::error, "killing a worker that does not answer", {{"pid", actions_.pid_of(number)}});
    actions_.kill(number);
  }
}

void PoolMachine::on_holders(const std::vector<int>& holders, Instant now) {
  for (auto& [number, worker] : workers_) {
    const bool is_idle_holder = wake_ups_.idle_for(number, now) && std::ranges::count(holders, number) > 0;
    // Once proves nothing, as the reply and a worker's message may have crossed.
    if (std::exchange(worker.was_idle_holder, is_idle_holder) && is_idle_holder)
      actions_.send(number, {OrderKind::verify});
  }
  if (std::ranges::any_of(holders, [&](int number) { return !workers_.contains(number); }))
    listener_->on_worker_gone(OutcomeKind::interrupted, now);
}

void PoolMachine::on_exited(int number) {
  Stage& stage = workers_.at(number).stage;
  stage = stage == Stage::dismissed ? Stage::finished : Stage::lost;
  wake_ups_.exclude_worker(number);
}

void PoolMachine::on_gone(int number, const WorkerEnd& end, Instant now) {
  const Worker worker = workers_.extract(number).mapped();
  wake_ups_.remove_worker(number);
  if (end.had_jobs) {
    // Workers can start, then, and a job may be the cause. The store bounds how often one job can kill a worker.
    deaths_ = 0;
    end_backoff();
  } else if (end.death || worker.stage == Stage::lost) {
    back_off(worker.born, now);
  }
  const bool is_draining = phase_ == Phase::draining;
  if (end.death) {
    actions_.write_log(log::Level::warn, "worker died",
                       {{"pid", end.pid},
                        {"reason", *end.death},
                        {"replaced_in", is_draining ? "never" : format_duration(respawn_pause(deaths_))}});
  }
  listener_->on_worker_gone(end.death && !is_draining ? OutcomeKind::died : OutcomeKind::interrupted, now);
  fill_and_look(now);
}

void PoolMachine::back_off(Instant born, Instant now) {
  if (phase_ == Phase::draining) return;
  // Workers that die together count once.
  if (born >= last_death_) deaths_ = now - born < settled_age ? deaths_ + 1 : 1;
  last_death_ = now;
  phase_ = Phase::backing_off;
  backoff_ends_.set(now + respawn_pause(deaths_));
}

void PoolMachine::end_backoff() {
  if (phase_ == Phase::backing_off) phase_ = Phase::open;
  backoff_ends_.clear();
}

// Queries

std::size_t PoolMachine::count_in(WorkerState state) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(workers_, [&](const auto& each) { return state_of(each.first) == state; }));
}

bool PoolMachine::has_slot(SlotKind kind) const {
  return std::ranges::any_of(workers_, [&](const auto& each) { return wake_ups_.has_slot(each.first, kind); });
}

bool PoolMachine::is_quiet() const {
  return wake_ups_.state() == WakeUpMachine::State::answered && count_in(WorkerState::idle) == workers_.size();
}

Constraint PoolMachine::constraint(std::optional<Constraint> of_host) const {
  if (memory_ == Memory::short_for_growth) return Constraint::memory;
  if (of_host && !is_full()) return *of_host;
  if (is_full() && count_in(WorkerState::idle) == 0) return Constraint::max;
  return std::ssize(workers_) <= bounds_.min ? Constraint::min : Constraint::backlog;
}

int PoolMachine::connected() const {
  return static_cast<int>(
      std::ranges::count_if(workers_, [](const auto& each) { return each.second.first_claim != Instant::max(); }));
}

LiveWorkers PoolMachine::live_workers() const {
  LiveWorkers live{.below = last_number_ + 1};
  for (const auto& [number, worker] : workers_) live.alive.push_back(number);
  return live;
}

}  // namespace queue
