#include "admission/cpu_watch.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "admission/cpu_load.hpp"
#include "probe/cpu_time.hpp"
#include "probe/runnable.hpp"

namespace queue {
namespace {

constexpr Duration shortest_cpu_interval = 90ms;
/// Watching takes at most a fiftieth of a CPU.
constexpr int interval_a_cost = 50;
/// Any program computes while it starts, which says nothing of its job.
constexpr Duration start_up = 100ms;
constexpr Duration job_memory_span = 300ms;
constexpr double fewest_watched_s = 0.4;
constexpr Duration sleeping_memory_span = 10s;

void note_threads(CpuUse& use, double threads, Duration span) {
  const double weight = std::max(1.0 / ++use.looks, std::min(1.0, in_seconds(span) / in_seconds(job_memory_span)));
  use.cores += (threads - use.cores) * weight;
}

/// Samples must outlast a few jobs, whose phases may differ.
void fade(CpuSamples& samples, const Profile& profile, Duration span) {
  const double kept = std::exp(-in_seconds(span) / std::max(2.0, 4 * profile.duration_s));
  samples = {samples.watched_s * kept, samples.runnable_s * kept, samples.thread_s * kept};
}

}  // namespace

double estimate_cpu_share(const CpuSamples& samples, const HandlerState& handler_state) {
  const Profile& profile = handler_state.profile;
  // The jobs of a warm process overlap, and its children's CPU time is unknown.
  if (handler_state.warm || profile.cpu_s <= 0) return samples.thread_s / samples.watched_s;
  const double threads = samples.runnable_s > 0 ? samples.thread_s / samples.runnable_s : 1;
  const double asleep_s = profile.duration_s * (1 - samples.runnable_s / samples.watched_s);
  return profile.cpu_s / (profile.cpu_s / threads + asleep_s);
}

void CpuWatch::configure(const PoolConfig& pool, double cpus) const {
  shared_memory_.lock()->cpu_bounds =
      pool.max_workers ? std::nullopt : std::optional(CpuBounds{cpus, pool.min_workers.value_or(1)});
}

std::vector<CpuWatch::Sample> CpuWatch::take_samples() {
  std::vector<Sample> samples;
  {
    const auto host_state = shared_memory_.lock();
    for (std::size_t index = 0; host_state->cpu_bounds && index < host_state->processes().size(); ++index) {
      TrackedProcess& tracked = host_state->processes()[index];
      if (tracked.jobs == 0) tracked.cpu = {};
      if (tracked.jobs > 0 && tracked.pid != 0) samples.push_back({index, tracked.serial, tracked.pid});
    }
  }
  if (!samples.empty()) tree_.refresh();
  for (Sample& sample : samples) sample.threads = runnable_threads_of(tree_.with_descendants({sample.pid}));
  return samples;
}

void CpuWatch::record(HostState& host_state, const std::vector<Sample>& samples, Duration span, Instant now) {
  const double most_threads = std::ceil(host_state.cpu_bounds.value_or(CpuBounds{}).cpus);
  const double span_s = in_seconds(span);
  std::set<std::size_t> handlers;
  for (const Sample& sample : samples) {
    TrackedProcess& tracked = host_state.process_table.at(sample.index);
    if (tracked.serial != sample.serial || tracked.jobs == 0) continue;
    const double threads = std::min<double>(sample.threads, most_threads);
    if (now - tracked.started < start_up) {
      tracked.cpu = {};
    } else {
      note_threads(tracked.cpu, threads, span);
    }
    CpuSamples& sum = by_handler_[tracked.handler];
    if (handlers.insert(tracked.handler).second) fade(sum, host_state.handlers.at(tracked.handler).profile, span);
    sum = {sum.watched_s + span_s, sum.runnable_s + (threads > 0 ? span_s : 0), sum.thread_s + threads * span_s};
  }
  for (const std::size_t handler : handlers) {
    HandlerState& handler_state = host_state.handlers.at(handler);
    if (const CpuSamples& sum = by_handler_.at(handler); sum.watched_s >= fewest_watched_s)
      handler_state.profile.cpu_share = estimate_cpu_share(sum, handler_state);
  }
}

bool CpuWatch::look(Instant now) {
  if (now - looked_at_ < interval_) return false;
  // After a pause, a look stands for no more time than any other.
  const Duration span = std::min(elapsed(std::exchange(looked_at_, now), now), 2 * interval_);
  const auto cpu_before = own_cpu_time();
  const auto samples = take_samples();
  const Duration cost = own_cpu_time().value_or(0s) - cpu_before.value_or(0s);
  interval_ = std::clamp<Duration>(cost * interval_a_cost, shortest_cpu_interval, 1s);
  if (samples.empty()) return false;

  const auto host_state = shared_memory_.lock();
  record(*host_state, samples, span, now);
  const SleepingJobs sleeping = CpuLoad(*host_state, now).sleeping_jobs();
  const int before = sleeping_jobs(now).count;
  if (sleeping.count < before) return false;
  most_sleeping_ = sleeping;
  most_sleeping_at_ = now;
  return sleeping.count > before;
}

SleepingJobs CpuWatch::sleeping_jobs(Instant now) const {
  return now - most_sleeping_at_ < sleeping_memory_span ? most_sleeping_ : SleepingJobs{};
}

}  // namespace queue
