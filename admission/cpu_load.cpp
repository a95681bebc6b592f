#include "admission/cpu_load.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace queue {
namespace {

/// A little more is admitted than the CPUs can do, so that none idles while a job ends and the next one starts.
constexpr double overcommit = 1.25;
/// A job that uses less of a core than this mostly sleeps.
constexpr double computing_share = 0.2;
constexpr double quick_cpu_s = 0.01;
constexpr int looks_to_be_seen = 2;

/// Holding back a job that is over within a time slice or two would cost more than it saves. The CPU time of a warm
/// process leaves out its children's, which its share has.
bool is_quick_on_cpu(const HandlerState& handler_state) {
  const Profile& profile = handler_state.profile;
  return profile.jobs > 0 && profile.cpu_s < quick_cpu_s &&
         !(handler_state.warm && profile.cpu_share * profile.duration_s > 10 * quick_cpu_s);
}

}  // namespace

std::optional<double> cpu_share_of(const Profile& profile) {
  if (profile.jobs == 0) return std::nullopt;
  return std::max(profile.cpu_share, profile.duration_s > 0 ? profile.cpu_s / profile.duration_s : 0);
}

CpuLoad::CpuLoad(const HostState& host_state, Instant now) : host_state_(host_state) {
  if (!host_state.cpu_bounds) return;
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.jobs == 0) continue;
    ++busy_;
    if (tracked.cpu.looks >= looks_to_be_seen) {
      add_seen(tracked, now);
    } else if (!is_quick_on_cpu(host_state.handlers.at(tracked.handler))) {
      ++running_[tracked.handler].unseen;
    }
  }
  for (const auto& [handler, running] : running_) {
    const double each = expected(handler);
    (each < computing_share ? sleeping_ : computing_) += each * running.unseen;
  }
}

/// A job that sleeps now may compute later, so it counts as its profile has it until it has clearly outlasted that.
void CpuLoad::add_seen(const TrackedProcess& tracked, Instant now) {
  const HandlerState& handler_state = host_state_.handlers.at(tracked.handler);
  const bool is_usual = now - tracked.started < handler_state.profile.duration().value_or(0s) * 2;
  const double load = std::max(tracked.cpu.cores, is_usual ? cpu_share_of(handler_state.profile).value_or(0) : 0);
  Running& running = running_[tracked.handler];
  ++running.seen;
  running.seen_load += load;
  if (load >= computing_share) {
    computing_ += load;
    running.seen_computing += load;
    return;
  }
  sleeping_ += load;
  ++sleeping_jobs_.count;
  sleeping_jobs_.cores += load;
  sleeping_jobs_.memory += std::max(tracked.peak, tracked.size ? tracked.size->bytes : handler_state.known_peak());
}

/// A handler that has not been measured is taken to need a core. Each of its jobs that is seen to need less lowers the
/// figure, so that jobs which only sleep are let in by growing waves.
double CpuLoad::expected(std::size_t handler) const {
  const double usual = cpu_share_of(host_state_.handlers.at(handler).profile).value_or(1);
  const auto found = running_.find(handler);
  if (found == running_.end()) return usual;
  return std::min(usual, (usual + found->second.seen_load) / (1 + found->second.seen));
}

double CpuLoad::capacity() const { return host_state_.cpu_bounds.value_or(CpuBounds{}).cpus * overcommit; }

/// Jobs that mostly sleep count for at most half of the CPUs, or a stream of them would starve those that compute.
bool CpuLoad::has_room(double times) const {
  return computing_ + std::min(sleeping_, capacity() / 2) < capacity() * times;
}

bool CpuLoad::admits(std::size_t handler) const {
  if (!host_state_.cpu_bounds || busy_ < host_state_.cpu_bounds->min_jobs) return true;
  if (host_state_.handlers.at(handler).is_owed_cpu) return true;
  const auto found = running_.find(handler);
  if (found != running_.end() && found->second.seen_computing >= capacity()) return false;
  if (is_quick_on_cpu(host_state_.handlers.at(handler))) return true;
  if (expected(handler) < computing_share) return sleeping_ < capacity();
  // Long jobs of other handlers must not shut a handler out, so its first job has more room.
  return has_room(found == running_.end() ? 2 : 1);
}

std::string CpuLoad::describe_refusal(std::size_t handler) const {
  const double cpus = host_state_.cpu_bounds.value_or(CpuBounds{}).cpus;
  return fmt::format("the running jobs want {:.1f} cores of {:g}, and one more is {} to use {:.2f}", total(), cpus,
                     host_state_.handlers.at(handler).profile.jobs > 0 ? "expected" : "not measured yet, so taken",
                     expected(handler));
}

}  // namespace queue
