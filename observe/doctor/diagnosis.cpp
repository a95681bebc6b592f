#include "observe/doctor/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// A wait is long when it passes this, and is also several times what the job then takes.
constexpr Duration long_wait = 2s;
constexpr int waits_a_run = 3;
constexpr Duration slow_run = 2s;
constexpr Duration long_start = 15ms;
constexpr std::int64_t fewest_starts_judged = 10;
/// The share of a host's CPUs that handlers can use at most; the workers, and often the store, take much of the rest.
constexpr double full_cpu_share = 0.7;
constexpr double crowded_workers_a_cpu = 3;
constexpr const char* cpu_advice = "Lower pool.max_workers, or give the host more CPUs.";
constexpr const char* flags_win = " If `queue work` has --workers or --max-workers, change that instead.";
/// Arrivals must pass completions by this factor, as both are rough.
constexpr double clear_excess = 1.2;
/// A backlog that nothing adds to is worth a change of setting if it takes longer than this to clear.
constexpr Duration time_to_clear = 1min;
/// For that, no setting is raised by more than this factor: a burst passes, and the setting stays.
constexpr double largest_raise_for_a_burst = 4;

/// One handler across the fleet.
struct Flow {
  HandlerStats stats;
  double cpu_s = 0;
  std::int64_t running = 0;

  [[nodiscard]] double run_s() const { return in_seconds(stats.mean_run); }
  /// Slow jobs end too seldom to be counted, but Little's law gives their rate from how many are running.
  [[nodiscard]] double finished_a_second() const {
    return std::max(stats.jobs_a_second, stats.mean_run >= 100ms ? static_cast<double>(running) / run_s() : 0);
  }
};

void merge_stats(HandlerStats& sum, const HandlerStats& more) {
  const auto blend = [&](Duration& mean, Duration other) {
    mean = (mean * sum.jobs + other * more.jobs) / std::max<std::int64_t>(1, sum.jobs + more.jobs);
  };
  blend(sum.mean_wait, more.mean_wait);
  blend(sum.mean_start, more.mean_start);
  blend(sum.mean_run, more.mean_run);
  sum.jobs += more.jobs;
  sum.jobs_a_second += more.jobs_a_second;
  sum.concurrency = more.concurrency;
  sum.throughput = std::max(sum.throughput, more.throughput);
}

ByName<Flow> flows_of(const FleetStatus& status) {
  ByName<Flow> flows;
  for (const auto& supervisor : status.supervisors) {
    for (const auto& [name, stats] : supervisor.stats) merge_stats(flows[name].stats, stats);
  }
  for (const auto& handler : status.handlers) {
    Flow& flow = flows[handler.name];
    flow.cpu_s = handler.profile.cpu_s;
    flow.running = handler.running;
    if (flow.stats.jobs == 0) flow.stats.mean_run = handler.profile.duration().value_or(0s);
  }
  return flows;
}

bool uses_all_cpus(const SupervisorReport& supervisor, const ByName<Flow>& flows) {
  double cpus_used = 0;
  for (const auto& [name, stats] : supervisor.stats) cpus_used += stats.jobs_a_second * flows.at(name).cpu_s;
  return supervisor.cpus > 0 && cpus_used >= supervisor.cpus * full_cpu_share;
}

std::string rate_in_words(double a_second) {
  if (a_second < 1) return fmt::format("{:.2g} a minute", a_second * 60);
  return fmt::format("{:.{}f} a second", a_second, a_second < 10 ? 1 : 0);
}

std::int64_t rounded_up(double value) { return std::llround(std::ceil(value)); }

/// The waiting jobs behind one bound, which may be of several handlers and queues.
struct Bottleneck {
  const WaitingJobs* largest = nullptr;
  std::int64_t jobs = 0;
  Duration waited{};
  double arrivals = 0;
  double to_keep_up = 0;  ///< the bound that the arrivals need; 0 while their handler is unmeasured
  double to_clear = 0;    ///< and the one that would clear the backlog in `time_to_clear`
};

/// The setting for a limit, "memory", "cpu", "pool", or nothing for jobs that no bound is holding up.
std::string bound_of(const WaitingJobs& waiting, const FleetStatus& status) {
  if (!waiting.setting.empty()) return waiting.max >= std::max<std::int64_t>(waiting.needs, 1) ? waiting.setting : "";
  if (waiting.is_suspect || waiting.why.size_hold == SizeHold::too_large) return "";
  const auto any_pool_is = [&](std::string_view constraint) {
    return std::ranges::find(status.supervisors, constraint, &SupervisorReport::constraint) != status.supervisors.end();
  };
  // Between two quick jobs a worker of a full pool looks free, and the next job ready.
  const bool is_ready = waiting.why.reason == WaitReason::ready;
  if (waiting.why.reason == WaitReason::memory || (is_ready && any_pool_is("memory"))) return "memory";
  if (waiting.why.reason == WaitReason::cpu || (is_ready && any_pool_is("cpu"))) return "cpu";
  const bool is_full = any_pool_is("max") || any_pool_is("connections");
  return waiting.why.reason == WaitReason::pool_full || (is_ready && is_full) ? "pool" : "";
}

/// Little's law: what is in use is the rate of jobs, times how long each holds its share, times that share.
double bound_for_a_job_a_second(const WaitingJobs& waiting, const Flow& flow) {
  if (waiting.setting.empty()) return (flow.run_s() + in_seconds(flow.stats.mean_start)) / flow.stats.concurrency;
  const double held_s = waiting.window > 0s ? in_seconds(waiting.window) : flow.run_s();
  return held_s * static_cast<double>(waiting.needs) / waiting.accounts;
}

struct Remedy {
  std::string_view topic;
  std::string what;  ///< the setting to raise
  std::int64_t now = 0;
  std::int64_t step = 1;  ///< a smaller raise would let no further job in
  std::string unit;       ///< follows the value, as "/1m" does for a rate
};

Remedy remedy_for(const std::string& bound, const WaitingJobs& waiting, const FleetStatus& status) {
  if (!waiting.setting.empty()) {
    if (waiting.window > 0s) return {"rate", bound, waiting.max, waiting.needs, "/" + format_duration(waiting.window)};
    const auto& reason = waiting.why.reason;
    const bool is_budget = reason == WaitReason::queue_budget || reason == WaitReason::group_budget;
    return {is_budget ? "budget" : "limit", bound, waiting.max, waiting.needs};
  }
  std::int64_t workers = 0;
  for (const auto& each : status.supervisors) workers += bound == "pool" ? each.max_workers : busy_workers(each);
  if (bound == "cpu") return {"cpu"};
  if (bound == "pool" && std::ranges::count(status.supervisors, "connections", &SupervisorReport::sizing) > 0)
    return {"connections", "maxclients in redis.conf so that the workers go", workers};
  if (bound == "pool") return {"pool", "pool.max_workers", workers, 1, status.supervisors.size() > 1 ? " in all" : ""};
  return {"memory", "memory.limit (or the container's limit) so that the workers that fit go", workers};
}

/// How long the backlog takes to clear under a bound that is above what the arrivals need.
std::string clearing_time(const Bottleneck& bottleneck, double bound) {
  constexpr double longest_s = 1e9;
  const double seconds = bottleneck.to_clear * in_seconds(time_to_clear) / (bound - bottleneck.to_keep_up);
  return format_duration(std::chrono::seconds(rounded_up(std::min(seconds, longest_s))));
}

/// A rate is what a provider grants, so setting a higher one only gets the jobs refused.
std::string advice_for_rate(const Bottleneck& bottleneck, const Remedy& remedy) {
  const auto now = static_cast<double>(remedy.now);
  if (bottleneck.to_keep_up < now)
    return fmt::format("At this rate the backlog clears in about {}.", clearing_time(bottleneck, now));
  return fmt::format(
      "The backlog will not clear while jobs arrive at {}, which would take {}{}. Push less, or have the provider "
      "grant that much before you change the setting.",
      rate_in_words(bottleneck.arrivals), rounded_up(bottleneck.to_keep_up), remedy.unit);
}

/// As jobs/lua/why.lua names the limits that a job has from its push or its step.
bool is_carried_by_jobs(std::string_view setting) {
  return setting == "--limit" || setting == "the step's concurrency_limit" || setting == "that job's own limit";
}

std::string advice_for(const Bottleneck& bottleneck, const Remedy& remedy) {
  if (remedy.topic == "rate") return advice_for_rate(bottleneck, remedy);
  const std::int64_t step = std::max<std::int64_t>(remedy.step, 1);
  const auto value_for = [&](double to) {
    return std::max(rounded_up(to / static_cast<double>(step)), remedy.now / step + 1) * step;
  };
  const auto raise = [&](double to) {
    return fmt::format("Raise {} from {} to {}{}", remedy.what, remedy.now, value_for(to), remedy.unit);
  };
  // What is left of a budget after its last whole job admits nothing.
  const auto now = static_cast<double>(remedy.now - remedy.now % step);
  if (bottleneck.to_clear == 0) return fmt::format("{} or more; no such job has been timed yet.", raise(now));
  if (bottleneck.to_keep_up >= now) {
    return fmt::format("{} to keep up with arrivals of {}, by Little's law.", raise(bottleneck.to_keep_up),
                       rate_in_words(bottleneck.arrivals));
  }
  if (is_carried_by_jobs(remedy.what)) {
    return fmt::format(
        "The backlog clears in about {}. These jobs keep their limit; a higher one is for new jobs only.",
        clearing_time(bottleneck, now));
  }
  const double wanted = bottleneck.to_keep_up + bottleneck.to_clear;
  const double better = wanted > now ? std::min(wanted, now * largest_raise_for_a_burst) : 2 * now;
  return fmt::format("As it is, the backlog clears in about {}. {} to clear it in {}.", clearing_time(bottleneck, now),
                     raise(better), clearing_time(bottleneck, static_cast<double>(value_for(better))));
}

void find_bottlenecks(const FleetView& fleet, ByName<Flow>& flows, Findings& findings) {
  ByName<Bottleneck> bottlenecks;
  for (const WaitingJobs& waiting : fleet.waiting) {
    const Flow& flow = flows[waiting.handler];
    const std::string bound = bound_of(waiting, fleet.status);
    if (bound.empty() || waiting.waited < std::max(long_wait, flow.stats.mean_run * waits_a_run)) continue;
    Bottleneck& sum = bottlenecks.try_emplace(bound, Bottleneck{&waiting}).first->second;
    const double each = bound_for_a_job_a_second(waiting, flow);
    sum.jobs += waiting.jobs;
    sum.waited = std::max<Duration>(sum.waited, waiting.waited);
    sum.arrivals += waiting.arrivals;
    sum.to_keep_up += each * waiting.arrivals;
    sum.to_clear += each * static_cast<double>(waiting.jobs) / in_seconds(time_to_clear);
  }
  const auto is_spent = [&](const SupervisorReport& each) { return uses_all_cpus(each, flows); };
  for (const auto& [bound, bottleneck] : bottlenecks) {
    const WaitingJobs& largest = *bottleneck.largest;
    const Remedy remedy = remedy_for(bound, largest, fleet.status);
    const Duration run = flows[largest.handler].stats.mean_run;
    findings.push_back(
        {Severity::warning, remedy.topic,
         fmt::format(
             "Waits are long: {} for up to {}{}. The cause: {}.", counted(bottleneck.jobs, "job"),
             format_duration(bottleneck.waited),
             run > 0s ? fmt::format(", though handler \"{}\" takes {}", largest.handler, format_duration(run)) : "",
             largest.why.reason != WaitReason::ready ? largest.why.message
             : bound == "pool"                       ? "every worker is busy (pool.max_workers)"
             : bound == "cpu"                        ? "the running jobs use all the CPUs"
                                                     : "another worker would not fit in memory"),
         bound == "cpu" || (bound == "pool" && std::ranges::all_of(fleet.status.supervisors, is_spent))
             ? "More workers would not help, as the CPUs are all in use: add CPUs or hosts."
             : advice_for(bottleneck, remedy) + (remedy.topic == "pool" ? flags_win : "")});
  }
}

void find_overload(const FleetView& fleet, const std::string& handler, const Flow& flow, Findings& findings) {
  double arrivals = 0;
  const WaitingJobs* busiest = nullptr;
  for (const WaitingJobs& waiting : fleet.waiting) {
    if (waiting.handler != handler || waiting.waited < long_wait || bound_of(waiting, fleet.status).empty()) continue;
    arrivals += waiting.arrivals;
    if (busiest == nullptr || waiting.arrivals > busiest->arrivals) busiest = &waiting;
  }
  const double finished = flow.finished_a_second();
  if (busiest == nullptr || finished == 0 || arrivals <= finished * clear_excess) return;
  const auto queue = std::ranges::find(fleet.status.queues, busiest->queue, &QueueStatus::name);
  const std::string cap = key_path("queues", busiest->queue) + ".max_waiting";
  findings.push_back(
      {Severity::problem, "overload",
       fmt::format("Jobs of handler \"{}\" arrive at {} and finish at {}, so the backlog grows {}.", handler,
                   rate_in_words(arrivals), rate_in_words(finished),
                   queue->max_waiting ? "until " + cap + " refuses pushes" : "without end"),
       fmt::format("{}{}.",
                   busiest->window > 0s
                       ? "More workers would not help, as a rate holds them back: push less"
                       : fmt::format("Add capacity, to {:.1f} times what there is", arrivals / finished),
                   queue->max_waiting ? "" : ", or set " + cap + " so that pushes past it are refused")});
}

void find_late_starts(const std::string& handler, const HandlerStats& stats, Findings& findings) {
  if (stats.jobs < fewest_starts_judged || stats.mean_start < long_start) return;
  const std::string message =
      fmt::format("Jobs of handler \"{}\" start {} after their claim", handler, format_duration(stats.mean_start));
  if (stats.throughput > stats.concurrency) {
    findings.push_back({Severity::warning, "throughput",
                        fmt::format("{}: a worker takes up to {} at once, and they wait in it, holding their limits.",
                                    message, *stats.throughput),
                        fmt::format("Lower {}.throughput (or pool.throughput), or set it to \"auto\".",
                                    key_path("handlers", handler))});
  } else {
    findings.push_back({Severity::warning, "cpu", message + ": the host is short of CPU.", cpu_advice});
  }
}

/// Linux favours a task that has just woken, so jobs can start promptly on a host where they then crawl.
void find_crowded_host(const SupervisorReport& supervisor, const ByName<Flow>& flows, Findings& findings) {
  const std::int64_t busy = busy_workers(supervisor);
  if (!uses_all_cpus(supervisor, flows) || static_cast<double>(busy) < supervisor.cpus * crowded_workers_a_cpu) return;
  findings.push_back({Severity::warning, "cpu",
                      fmt::format("{} is short of CPU: {} busy workers use all of its {:g}, and slow each other down.",
                                  supervisor.host, busy, supervisor.cpus),
                      cpu_advice});
}

void find_slow_handler(const std::string& handler, const Flow& flow, Findings& findings) {
  const HandlerStats& stats = flow.stats;
  if (stats.jobs == 0 || stats.mean_run < slow_run || stats.mean_run < stats.mean_wait) return;
  findings.push_back(
      {Severity::note, "slow_handler",
       fmt::format("Jobs of handler \"{}\" wait {} and then run for {}, so no pool setting will make them quicker.",
                   handler, format_duration(stats.mean_wait), format_duration(stats.mean_run)),
       flow.cpu_s > flow.run_s() / 2 ? "It computes for most of that time: profile it, or split its jobs."
                                     : "It waits for most of that time: look at what it calls."});
}

}  // namespace

Findings diagnose(const FleetView& fleet) {
  ByName<Flow> flows = flows_of(fleet.status);
  Findings findings;
  find_bottlenecks(fleet, flows, findings);
  for (const auto& supervisor : fleet.status.supervisors) find_crowded_host(supervisor, flows, findings);
  std::int64_t measured = 0;
  for (const auto& [handler, flow] : flows) {
    find_overload(fleet, handler, flow, findings);
    find_late_starts(handler, flow.stats, findings);
    find_slow_handler(handler, flow, findings);
    measured += flow.stats.jobs;
  }
  if (!findings.empty()) return findings;
  return {{Severity::ok, "pace",
           measured > 0
               ? fmt::format("No bound is holding work up; {} ran in the last minute.", counted(measured, "job"))
               : "No job has ended in the last minute, so there is no pace to judge."}};
}

}  // namespace queue
