#include "worker/executor.hpp"

#include <algorithm>

#include "admission/delegated_cgroup.hpp"
#include "admission/learning.hpp"
#include "core/log.hpp"
#include "core/random.hpp"
#include "frameworks/routing.hpp"
#include "probe/process_memory.hpp"
#include "process/tree.hpp"
#include "worker/class_counting.hpp"
#include "worker/handler_launch.hpp"
#include "worker/job_log.hpp"
#include "worker/runners/own_sizes.hpp"
#include "worker/runners/start_failures.hpp"
#include "workflow/shared_states.hpp"

namespace queue {

Executor::Executor(EventLoop& loop, const SharedMemory& shared_memory, int worker,
                   std::function<void(const std::string&, Outcome)> on_outcome, Action on_change)
    : children_(loop),
      updates_(loop),
      context_{.loop = loop,
               .children = children_,
               .updates = updates_,
               .shared_memory = shared_memory,
               .worker = worker,
               .lineage = own_environment()[std::string(lineage_variable)],
               .on_outcome = std::bind_front(&Executor::conclude, this),
               .on_change = std::move(on_change)},
      on_outcome_(std::move(on_outcome)) {
  const std::string cgroup = shared_memory.lock()->workers_cgroup.data();
  if (!cgroup.empty() && !join_cgroup(cgroup)) log::warn("cannot join the workers' cgroup", {{"folder", cgroup}});
}

void Executor::configure(const Setup& setup) {
  context_.pool = setup.config->pool;
  const auto before = std::exchange(handlers_, {});
  for (const auto& [name, config] : setup.config->handlers) {
    const auto known = before.find(name);
    Launch launch = launch_for(config, *setup.config);
    handlers_[name] =
        known != before.end() && known->second->config == config && known->second->launch == launch
            ? known->second
            : std::make_shared<const Handler>(Handler{config, setup.handler_indexes.at(name), std::move(launch)});
  }
  concurrent_.clear();
  for (const auto& [name, handler] : handlers_) {
    if (slot_kind(*handler) != shared_slot) concurrent_.push_back(handler.get());
  }
  std::ranges::sort(concurrent_, std::less(), &Handler::index);
  for (const auto& runner : warm_) {
    const auto current = handlers_.find(runner->handler().config.name);
    // A trial that hangs must not keep the next one from trying what the reload has brought.
    const bool is_stuck_trial = runner->is_booting() && runner->tracked().is_trial;
    if (current == handlers_.end() || current->second.get() != &runner->handler() || is_stuck_trial) runner->retire();
  }
}

int Executor::running_in(SlotKind kind) const {
  const auto found = running_by_kind_.find(kind);
  return found != running_by_kind_.end() ? found->second : 0;
}

int Executor::free_slots(const Handler& handler) const {
  const int running = running_in(slot_kind(handler));
  if (running >= handler.config.concurrency) return 0;
  const WarmRunner* process = running > 0 ? ready_process(handler) : nullptr;
  return process != nullptr && process->is_closed() ? 0 : handler.config.concurrency - running;
}

SlotKinds Executor::full_slots() const {
  SlotKinds full;
  if (running_in(shared_slot) > 0) full.push_back(shared_slot);
  for (const Handler* handler : concurrent_) {
    if (free_slots(*handler) == 0) full.push_back(slot_kind(*handler));
  }
  return full;
}

WarmRunner* Executor::ready_process(const Handler& handler) const {
  const auto found = std::ranges::find_if(warm_, [&](const auto& runner) { return runner->serves(handler); });
  return found != warm_.end() ? found->get() : nullptr;
}

bool Executor::is_booting() const { return std::ranges::any_of(warm_, &WarmRunner::is_booting); }

bool Executor::is_booting(const Handler& handler) const {
  return std::ranges::any_of(
      warm_, [&](const auto& runner) { return &runner->handler() == &handler && runner->is_booting(); });
}

bool Executor::boot(const std::shared_ptr<const Handler>& handler, std::uint64_t known_serial,
                    const std::optional<OwnSize>& size) {
  if (context_.shutting_down) return false;
  TrackedProcess* tracked = nullptr;
  {
    const Instant now = Clock::now();
    const auto host_state = context_.shared_memory.lock();
    if (host_state->has_launched_since(handler->index, known_serial) || !host_state->may_launch(handler->index, now))
      return false;
    const Admission admission =
        Admitter(*host_state, now).admit({.handler = handler->index, .urgent = true, .size = size});
    if (admission != Admission::fits && admission != Admission::no_cpu) return false;
    tracked = host_state->track(context_.worker, handler->index, now);
    if (tracked == nullptr) return false;
    tracked->booting = true;
    tracked->boot_slots = handler->config.concurrency;
  }
  try {
    warm_.push_back(std::make_unique<WarmRunner>(context_, handler, *tracked));
  } catch (const LaunchError& error) {
    note_launch_error(*handler, *tracked, error);
    return false;
  }
  if (!warmed_.insert(handler->index).second) counters(*handler).restarts.add();
  return true;
}

void Executor::note_launch_error(const Handler& handler, TrackedProcess& tracked, const LaunchError& error) const {
  note_failed_start(context_.shared_memory, handler,
                    {.cause = error.what(), .was_trial = tracked.is_trial, .is_shortage = error.is_shortage()});
  context_.shared_memory.lock()->untrack(tracked);
}

/// Another worker may have taken the room since the claim was sent, so the room is taken here, under the lock. A warm
/// process takes it for all its free slots that fit, to spare the next jobs the lock, and its `flush` returns the rest.
TrackedProcess* Executor::admit(const Job& job, const Handler& handler, WarmRunner* process, Instant now) {
  const auto host_state = context_.shared_memory.lock();
  TrackedProcess* tracked = process != nullptr ? &process->tracked() : nullptr;
  if (tracked != nullptr ? tracked->kill_reason != KillReason::none : !host_state->may_launch(handler.index, now))
    return nullptr;
  if (tracked != nullptr) {
    tracked->jobs = process->job_count();
    if (tracked->size) recount_sizes(*tracked, process->jobs());
  }
  const Candidate candidate{.handler = handler.index,
                            .process = tracked,
                            .alone = job.solo == Solo::host,
                            .urgent = true,
                            .size = own_size_of(job),
                            .received = {job.payload_follows ? std::ssize(job.payload) : 0}};
  const Admitter admitter(*host_state, now);
  if (admitter.admit(candidate) != Admission::fits) return nullptr;
  const int granted =
      candidate.size || job.solo != Solo::no ? 1 : admitter.jobs_that_fit(candidate, free_slots(handler));
  if (tracked == nullptr) tracked = host_state->track(context_.worker, handler.index, now);
  if (tracked == nullptr) return nullptr;
  tracked->jobs += granted;
  tracked->alone = candidate.alone;
  host_state->handlers.at(handler.index).is_owed_cpu = false;
  if (candidate.size) tracked->add_size(*candidate.size);
  tracked->has_declared_job = tracked->has_declared_job || job.declares_memory;
  learn_from_start(host_state->handlers.at(handler.index), candidate.size);
  return tracked;
}

void Executor::measure_boot(const Handler& handler, TrackedProcess& tracked) const {
  const auto memory = memory_of(with_descendants({tracked.pid}));
  const auto host_state = context_.shared_memory.lock();
  learn_from_boot(host_state->handlers.at(handler.index), tracked, memory ? memory->held : tracked.used);
}

void Executor::note_start(const Job& job, const Handler& handler, Instant now) {
  ++running_;
  ++running_by_kind_[slot_kind(handler)];
  last_started_ = handler.index;
  log_start(job);
  counters(handler).waiting.add(job.waited);
  counters(handler).starting.add(elapsed(job.batch->claimed, now));
}

bool Executor::start_exec(Job& job, const std::shared_ptr<const Handler>& handler, Instant now) {
  TrackedProcess* tracked = admit(job, *handler, nullptr, now);
  if (tracked == nullptr) return false;
  complete_payload(job);
  try {
    exec_.push_back(std::make_unique<ExecRunner>(context_, handler, *tracked, job));
  } catch (const LaunchError& error) {
    note_launch_error(*handler, *tracked, error);
    return false;
  }
  if (tracked->is_trial) note_good_trial(context_.shared_memory, *handler);
  note_start(exec_.back()->job(), *handler, Clock::now());
  return true;
}

bool Executor::start(Job& job, const std::shared_ptr<const Handler>& handler, Instant now) {
  if (handler->config.mode == HandlerMode::exec) return start_exec(job, handler, now);
  WarmRunner* process = ready_process(*handler);
  if (process == nullptr) return false;
  if (job.solo != Solo::no && process->has_jobs()) {
    process->make_way();
    return false;
  }
  TrackedProcess& tracked = process->tracked();
  if (tracked.booted == Bytes{}) measure_boot(*handler, tracked);
  const bool is_admitted =
      running_in(slot_kind(*handler)) < tracked.jobs && job.solo == Solo::no && !job.memory && !tracked.size;
  if (!is_admitted && admit(job, *handler, process, now) == nullptr) return false;
  complete_payload(job);
  // The store knows the class only of a job that came from the framework's list.
  if (handler->config.framework && job.job_class.empty())
    job.job_class = route_message(handler->config, job.payload).job_class;
  note_start(job, *handler, now);
  process->take(std::move(job), now);
  return true;
}

HandlerCounters& Executor::counters(const Handler& handler) const {
  return context_.shared_memory.counters().handlers.at(handler.index);
}

void Executor::conclude(const Job& job, const Handler& handler, Outcome outcome, Duration took) {
  --running_;
  --running_by_kind_[slot_kind(handler)];
  if (outcome.reached && (!job.memory || job.memory_is_seen)) {
    const auto host_state = context_.shared_memory.lock();
    outcome.reached = std::max(*outcome.reached, least_size_for_next_start(host_state->handlers.at(handler.index)));
  }
  if (outcome.kind != OutcomeKind::succeeded)
    outcome = with_retry_policy(std::move(outcome), job, handler.config, random_fraction());
  counters(handler).running.add(took);
  if (outcome.kind != OutcomeKind::unstarted) counters(handler).ended(outcome.kind).add();
  if (!job.job_class.empty()) count_for_class(context_.shared_memory, job, handler.index, outcome.kind, took);
  if (outcome.kind == OutcomeKind::succeeded && !job.run.empty())
    outcome.result_bytes = bytes_for_run(job, outcome.text, handler.config.mode == HandlerMode::warm);
  log_outcome(job, handler.config, outcome, took);
  if (!outcome.unlogged.empty()) outcome.text += outcome.unlogged;
  if (taken_.empty() || taken_.erase({job.id, job.batch.get()}) == 0) on_outcome_(job.id, std::move(outcome));
  context_.on_change();
}

void Executor::flush(bool more_coming) {
  for (const auto& runner : warm_) runner->flush(more_coming && runner->handler().index == last_started_);
  const auto is_gone = [](const auto& runner) { return runner->is_gone(); };
  std::erase_if(exec_, is_gone);
  std::erase_if(warm_, is_gone);
}

std::vector<Runner*> Executor::runners() const {
  std::vector<Runner*> all;
  for (const auto& runner : exec_) all.push_back(runner.get());
  for (const auto& runner : warm_) all.push_back(runner.get());
  return all;
}

std::vector<const Job*> Executor::jobs() const {
  std::vector<const Job*> all;
  for (const Runner* runner : runners()) std::ranges::copy(runner->jobs(), std::back_inserter(all));
  return all;
}

void Executor::stop_job(const std::string& id, Stop why) {
  for (const Job* job : jobs()) {
    if (why == Stop::taken && job->id == id) taken_.emplace(id, job->batch.get());
  }
  for (Runner* runner : runners()) runner->stop_job(id, why);
}

void Executor::stop_all(Stop why, Duration grace) {
  for (Runner* runner : runners()) runner->stop_all(why, grace);
}

void Executor::stop_limited(Duration grace) {
  for (Runner* runner : runners()) {
    if (std::ranges::any_of(runner->jobs(), [](const Job* job) { return job->batch->limited; })) {
      runner->stop_all(Stop::lease, grace);
    }
  }
}

void Executor::expect_shutdown() {
  context_.shutting_down = true;
  for (const auto& runner : warm_) {
    if (runner->is_booting()) runner->retire();
  }
}

void Executor::restart(const Restart& restart) {
  for (const auto& runner : warm_) {
    const std::string& handler = runner->handler().config.name;
    if (restart.all || std::ranges::find(restart.handlers, handler) != restart.handlers.end())
      runner->replace("restart", "`queue restart` asked for it");
  }
}

void Executor::retire_all() {
  for (const auto& runner : warm_) runner->retire();
}

}  // namespace queue
