#include "supervisor/pool.hpp"

#include <set>

#include <fmt/core.h>

#include "admission/cpu_load.hpp"

namespace queue {

bool Pool::start_worker(int number) {
  WorkerProcess::Listener listener{
      .on_message = [this, number](const WorkerMessage& said) { machine_.on_message(number, said, Clock::now()); },
      .on_exited = [this, number] { machine_.on_exited(number); },
      .on_gone = [this, number](const Exit& exit) { on_gone(number, exit); }};
  try {
    processes_.emplace(
        number, std::make_unique<WorkerProcess>(loop_, children_, shared_memory_.descriptor(),
                                                fmt::format("{}/{}/", supervisor_, number), std::move(listener)));
    return true;
  } catch (const LaunchError& error) {
    log::error("cannot start a worker", {{"error", error.what()}});
    return false;
  }
}

void Pool::publish_wake_sequence(std::uint64_t sequence, std::uint64_t last_prompt) {
  // In this order, so that a worker which has read the number also sees its cause.
  shared_memory_.pool_status().last_prompt = last_prompt;
  shared_memory_.pool_status().wake_sequence = sequence;
}

void Pool::on_gone(int number, const Exit& exit) {
  WorkerEnd end{.pid = pid_of(number), .had_jobs = untrack_processes_of(number) > 0};
  processes_.erase(number);
  if (!exit.succeeded()) {
    end.death = exit.describe();
    shared_memory_.counters().worker_deaths.add();
  }
  machine_.on_gone(number, end, Clock::now());
}

/// Returns how many jobs were running in them.
int Pool::untrack_processes_of(int number) {
  int jobs = 0;
  const auto host_state = shared_memory_.lock();
  host_state->buffers.forget_promises();
  for (TrackedProcess& tracked : host_state->processes()) {
    if (tracked.worker != number) continue;
    jobs += tracked.jobs;
    shared_memory_.counters().handlers.at(tracked.handler).ended(OutcomeKind::died).add(tracked.jobs);
    host_state->untrack(tracked);
  }
  return jobs;
}

Constraint Pool::constraint(SizingConstraint sizing) const {
  const auto host_state = shared_memory_.lock();
  std::optional<Constraint> of_host;
  if (CpuLoad(*host_state, Clock::now()).is_full()) of_host = Constraint::cpu;
  if (host_state->reservation) of_host = Constraint::memory;
  const Constraint constraint = machine_.constraint(of_host);
  return constraint == Constraint::max && sizing == SizingConstraint::connections ? Constraint::connections
                                                                                  : constraint;
}

std::map<int, int> Pool::pids() const {
  std::map<int, int> pids;
  for (const auto& [number, process] : processes_) pids[number] = process->pid();
  return pids;
}

std::vector<WorkerReport> Pool::reports(const std::vector<std::string>& handler_names) const {
  std::map<int, WorkerReport> by_number;
  for (const auto& [number, process] : processes_) {
    if (process->has_exited()) continue;
    by_number[number] = {.pid = process->pid(), .has_room = machine_.state_of(number) != WorkerState::busy};
  }
  std::set<std::pair<int, std::string>> at_work;
  const auto host_state = shared_memory_.lock();
  for (const TrackedProcess& tracked : host_state->processes()) {
    if (const auto report = by_number.find(tracked.worker); tracked.jobs > 0 && report != by_number.end()) {
      report->second.running += tracked.jobs;
      at_work.emplace(tracked.worker, handler_names.at(tracked.handler));
    }
  }
  for (const auto& [number, handler] : at_work) {
    std::string& names = by_number.at(number).handler;
    names += names.empty() ? handler : ", " + handler;
  }
  std::vector<WorkerReport> reports;
  reports.reserve(by_number.size());
  for (auto& [number, report] : by_number) reports.push_back(std::move(report));
  return reports;
}

}  // namespace queue
