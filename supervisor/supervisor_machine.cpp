#include "supervisor/supervisor_machine.hpp"

#include <algorithm>
#include <utility>

namespace queue {
namespace {

/// How soon `queue status` shows a change in the pool.
constexpr Duration report_delay = 150ms;
/// Between looks, under --once, at a backlog that waits for others.
constexpr Duration recheck_interval = 250ms;
/// After the KILL of their jobs, for workers to report them.
constexpr Duration time_to_report = 3s;
constexpr Duration time_to_leave = 2s;

}  // namespace

SupervisorMachine::SupervisorMachine(Actions& actions, Settings settings, MembershipMachine& membership,
                                     PoolMachine& pool, SurveyMachine& surveys)
    : actions_(actions),
      settings_(std::move(settings)),
      membership_(membership),
      pool_(pool),
      surveys_(surveys),
      once_(settings_.once ? Once::watching : Once::off) {
  membership.set_listener(*this);
  pool.set_listener(*this);
  surveys.set_listener(*this);
}

void SupervisorMachine::start(Policy policy, Instant now) {
  if (settings_.max_time) max_time_ends_.set(now + *settings_.max_time);
  publish_capabilities(now);
  membership_.publish(std::move(policy), now);
}

Instant SupervisorMachine::next_deadline() const {
  return std::min({membership_.next_deadline(), pool_.next_deadline(), surveys_.next_deadline(), next_tick_.at(),
                   next_look_.at(), next_once_check_.at(), max_time_ends_.at(), phase_ends_.at()});
}

void SupervisorMachine::on_time(Instant now) {
  membership_.on_time(now);
  pool_.on_time(now);
  surveys_.on_time(now);
  if (next_tick_.expire(now)) tick(now);
  if (next_look_.expire(now)) look_at_host(now);
  if (next_once_check_.expire(now)) end_if_nothing_is_left(now);
  if (max_time_ends_.expire(now)) shut_down("max_time", now);
  if (phase_ends_.expire(now)) on_phase_timeout(now);
}

// Running

void SupervisorMachine::on_published(const std::string& profiles, Instant now) {
  AppliedConfig config = actions_.apply_config(profiles);
  if (phase_ == Phase::starting) phase_ = Phase::running;
  settings_.shutdown_grace = config.shutdown_grace;
  pool_.configure(std::move(config.setup), config.idle_grace);
  look_at_host(now);
  set_size(actions_.size_pool(), now);
  if (!next_tick_.is_set()) tick(now);
  actions_.notify_ready();
}

void SupervisorMachine::set_size(const PoolSize& size, Instant now) {
  const Bounds bounds{size.min_workers, size.max_workers};
  sizing_ = size.constraint;
  if (bounds != pool_.bounds()) {
    actions_.write_log(log::Level::info, "pool bounds",
                       {{"min_workers", bounds.min}, {"max_workers", bounds.max}, {"sizing", name_of(sizing_)}});
  }
  pool_.set_bounds(bounds, now);
}

/// A count of connections does not wobble as a measurement does, so it is followed at once.
void SupervisorMachine::resize(Instant now) {
  if (phase_ == Phase::starting) return;
  const PoolSize size = actions_.size_pool();
  const bool is_by_connections =
      size.constraint == SizingConstraint::connections || sizing_ == SizingConstraint::connections;
  const bool differs = size.max_workers != pool_.bounds().max || size.constraint != sizing_;
  if (is_by_connections ? differs : damper_.follows(pool_.bounds().max, size.max_workers, now)) set_size(size, now);
}

/// The regular checks, as often as the heartbeat. The ping also lets a worker that waits for the lease see it renewed.
void SupervisorMachine::tick(Instant now) {
  const Duration interval = membership_.beat_interval();
  next_tick_.set(now + interval);
  pool_.ping(static_cast<int>(std::max<Duration>(membership_.lease(), 10s) / interval));
  look_at_host(now);
  resize(now);
  if (elapsed(last_prompt_, now) > settings_.fallback_poll) on_work_possible(now);
}

void SupervisorMachine::on_work_possible(Instant now) {
  last_prompt_ = now;
  if (phase_ != Phase::starting) pool_.on_work_possible(now);
}

void SupervisorMachine::on_recovered(Instant now) {
  pool_.tell_all({OrderKind::verify});
  on_work_possible(now);
}

void SupervisorMachine::look_at_host(Instant now) {
  const Host::Look look = actions_.look_at_host(!pool_.is_quiet());
  host_watch_ = look.is_close ? HostWatch::close : HostWatch::loose;
  if (look.next_in) next_look_.set(now + *look.next_in);
  if (look.holds_changed) {
    publish_capabilities(now);
    membership_.beat_within(report_delay, now);
  }
  if (look.admits_more) on_work_possible(now);
}

void SupervisorMachine::publish_capabilities(Instant now) {
  membership_.set_capabilities({settings_.queues, actions_.out_of_reach(), is_shutting_down()}, now);
}

void SupervisorMachine::on_surveyed(const Survey& survey, Instant now) {
  const GrowthSnapshot snapshot = actions_.growth_snapshot(survey.claimable);
  if (snapshot.demands.empty()) return pool_.on_nothing_found(survey.wake_sequence, now);
  if (pool_.grow(snapshot, survey.began, now).constraint == Constraint::memory) actions_.await_room(survey.claimable);
}

void SupervisorMachine::on_pool_changed(Instant now) {
  membership_.beat_within(report_delay, now);
  if (std::exchange(host_watch_, HostWatch::close) == HostWatch::loose) next_look_.set(now + 10ms);
  if (is_shutting_down() && pool_.is_empty()) leave(now);
  end_if_nothing_is_left(now);
}

// --once

void SupervisorMachine::end_if_nothing_is_left(Instant now) {
  if (once_ != Once::watching || is_shutting_down()) return;
  next_once_check_.set(now + recheck_interval);
  if (!pool_.is_quiet() || !membership_.is_settled()) return;
  // The last job's measurements may have put its handler out of reach.
  look_at_host(now);
  once_ = Once::asking;
  activity_when_asked_ = pool_.activity();
  actions_.ask_pending(std::nullopt);
}

void SupervisorMachine::on_pending(bool is_pending, Instant now) {
  if (once_ == Once::asking_about_failing) {
    auto handler = failing_to_ask_about_.extract(failing_to_ask_about_.begin());
    if (is_pending) left_waiting_.insert(std::move(handler));
    return ask_about_next_failing(now);
  }
  once_ = Once::watching;
  if (activity_when_asked_ != pool_.activity()) return end_if_nothing_is_left(now);
  if (is_pending) return next_once_check_.set(now + recheck_interval);
  once_ = Once::asking_about_failing;
  failing_to_ask_about_ = actions_.failing_handlers();
  ask_about_next_failing(now);
}

/// --once fails if it leaves jobs behind because their handler cannot be started.
void SupervisorMachine::ask_about_next_failing(Instant now) {
  if (failing_to_ask_about_.empty()) return shut_down("nothing is left to start", now);
  actions_.ask_pending(failing_to_ask_about_.begin()->first);
}

// Shutting down

void SupervisorMachine::on_store_failed(const StoreError& error, Duration out_for, Instant now) {
  // --once is for scripts, which should learn of a store that is down; but jobs that have begun get a lease's time.
  const Duration patience = membership_.has_joined() ? membership_.lease() : 500ms;
  const bool is_refusal = error.fault() == StoreFault::denied || error.fault() == StoreFault::unfit;
  const bool is_overdue = settings_.once && out_for >= patience && !membership_.awaits_upgrade();
  if (is_shutting_down() || !(is_refusal || is_overdue)) return actions_.notify_ready();
  fault_ = error;
  shut_down("store", now);
}

void SupervisorMachine::on_signal(std::string_view name, Instant now) {
  if (phase_ == Phase::draining) return stop_jobs(now);
  shut_down(name, now);
}

void SupervisorMachine::shut_down(std::string_view reason, Instant now) {
  if (is_shutting_down()) return;
  phase_ = Phase::draining;
  phase_ends_.set(now + settings_.shutdown_grace);
  actions_.write_log(log::Level::info, "shutting down",
                     {{"reason", reason}, {"grace", format_duration(settings_.shutdown_grace)}});
  actions_.notify_stopping(settings_.shutdown_grace + kill_delay + time_to_report + time_to_leave);
  pool_.drain();
  if (pool_.is_empty()) return leave(now);
  publish_capabilities(now);
}

void SupervisorMachine::stop_jobs(Instant now) {
  phase_ = Phase::stopping_jobs;
  phase_ends_.set(now + kill_delay + time_to_report);
  actions_.write_log(log::Level::info, "ending the jobs that still run", {});
  pool_.tell_all({OrderKind::stop});
}

void SupervisorMachine::leave(Instant now) {
  if (phase_ >= Phase::leaving) return;
  phase_ = Phase::leaving;
  phase_ends_.set(now + time_to_leave);
  membership_.leave();
}

void SupervisorMachine::on_phase_timeout(Instant now) {
  if (phase_ == Phase::draining) {
    stop_jobs(now);
  } else if (phase_ == Phase::stopping_jobs) {
    phase_ = Phase::killing;
    pool_.kill_all();
  } else {
    phase_ = Phase::done;
  }
}

}  // namespace queue
