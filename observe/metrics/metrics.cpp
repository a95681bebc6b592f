#include "observe/metrics/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <map>

namespace queue {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

constexpr std::size_t max_queues_labelled = 200;
constexpr std::size_t max_queues_remembered = 100;
/// Past so many, a handler has series only once it has run a job.
constexpr std::size_t max_unused_handlers = 50;

class Family : public prometheus::MetricFamily {
 public:
  template <class Number>
  void add(Number value, Labels labels = {}) {
    auto& sample = metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
    sample.gauge.value = sample.counter.value = static_cast<double>(value);
  }

  void add(const Histogram& spans, Labels labels) {
    auto& sample = metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)}).histogram;
    for (std::size_t i = 0; i < spans.buckets.size(); ++i) {
      sample.sample_count += static_cast<std::uint64_t>(spans.buckets.at(i).value());
      sample.bucket.push_back({sample.sample_count, i < Histogram::bounds.size()
                                                        ? in_seconds(Histogram::bounds.at(i))
                                                        : std::numeric_limits<double>::infinity()});
    }
    sample.sample_sum = in_seconds(Duration(spans.sum_us.value()));
  }
};

class Exposition {
 public:
  Family& gauge(std::string_view name, const char* help) { return family(name, help, MetricType::Gauge); }
  Family& counter(std::string_view name, const char* help) { return family(name, help, MetricType::Counter); }
  Family& histogram(std::string_view name, const char* help) { return family(name, help, MetricType::Histogram); }

  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer().Serialize({families_.begin(), families_.end()});
  }

 private:
  Family& family(std::string_view name, const char* help, MetricType type) {
    return families_.emplace_back(Family{{.name = "queue_" + std::string(name), .help = help, .type = type}});
  }

  std::deque<Family> families_;
};

void expose_handlers(Exposition& out, const PoolView& pool) {
  auto& jobs = out.counter("jobs_total", "Attempts that have ended in this pool, by outcome.");
  auto& waiting = out.histogram("job_wait_seconds", "From when a job was due until it was claimed.");
  auto& starting = out.histogram("job_start_seconds", "From a job's claim until its handler had it.");
  auto& running = out.histogram("job_run_seconds", "How long an attempt spent in its handler.");
  auto& sheds = out.counter("sheds_total", "Handler processes that this pool killed for the sake of memory.");
  auto& restarts = out.counter("handler_restarts_total", "Warm handler processes that a worker has replaced.");
  for (const auto& [name, place] : pool.places) {
    const HandlerCounters& counted = pool.counters.handlers.at(place);
    if (pool.places.size() > max_unused_handlers && counted.waiting.total().count == 0) continue;
    const Labels labels{{"handler", name}};
    for (const OutcomeKind kind : HandlerCounters::outcome_kinds)
      jobs.add(counted.ended(kind).value(), {labels[0], {"outcome", std::string(name_of(kind))}});
    waiting.add(counted.waiting, labels);
    starting.add(counted.starting, labels);
    running.add(counted.running, labels);
    sheds.add(counted.sheds.value(), labels);
    restarts.add(counted.restarts.value(), labels);
  }
  out.counter("worker_restarts_total", "Workers of this pool that died.").add(pool.counters.worker_deaths.value());
}

void expose_classes(Exposition& out, const PoolView& pool) {
  auto& jobs = out.counter("class_jobs_total", "Attempts of a framework's jobs that have ended in this pool.");
  auto& running = out.histogram("class_run_seconds", "How long an attempt of a framework's job spent in its handler.");
  for (const auto& [handler, job_class, counted] : pool.class_counters.list(pool.places)) {
    const Labels labels{{"handler", std::string(handler)}, {"class", std::string(job_class)}};
    for (const OutcomeKind kind : ClassTally::outcome_kinds)
      jobs.add(counted->ended(kind).value(), {labels[0], labels[1], {"outcome", std::string(name_of(kind))}});
    running.add(counted->running, labels);
  }
}

void expose_failing_handlers(Exposition& out, const SupervisorReport& report, const Config& config) {
  auto& failing = out.gauge("handler_failing", "1 while this pool cannot start the handler's program.");
  for (const auto& [name, handler] : config.handlers) {
    const bool fails = is_failing(report, name);
    if (fails || config.handlers.size() <= max_unused_handlers) failing.add(fails, {{"handler", name}});
  }
}

void expose_pool(Exposition& out, const SupervisorReport& report, const Config& config) {
  out.gauge("pool_workers", "Workers in this pool.").add(report.workers.size());
  out.gauge("pool_busy_workers", "Workers in this pool that run a job.").add(busy_workers(report));
  out.gauge("pool_min_workers", "The pool's lower bound.").add(report.min_workers);
  out.gauge("pool_max_workers", "The pool's upper bound.").add(report.max_workers);
  auto& constraints = out.gauge("pool_constraint", "1 for what gives the pool its size now.");
  for (const char* name : pool_constraints) constraints.add(report.constraint == name, {{"constraint", name}});

  out.gauge("cpu_limit_cores", "The CPUs that this pool may use.").add(report.cpus);
  if (report.cpu_load)
    out.gauge("cpu_load_cores", "The cores that this pool's running jobs want.").add(*report.cpu_load);
  out.gauge("memory_reserved_bytes", "What running jobs are still expected to grow by.")
      .add(report.memory_reserved.count);
  auto& events = out.counter("memory_events_total", "Jobs stopped and processes killed for memory, by reason.");
  for (const auto& [reason, count] : report.memory_events) events.add(count, {{"reason", reason}});
  out.gauge("memory_throttles", "1 if the kernel slows jobs that are about to exhaust the pool's memory.")
      .add(report.memory_throttles);
  if (report.largest_job)
    out.gauge("largest_job_bytes", "The largest --memory that this pool could start.").add(report.largest_job->count);
  if (!report.memory_limit || !report.memory_available) return;
  out.gauge("memory_limit_bytes", "The tightest limit on this pool's memory.").add(report.memory_limit->count);
  out.gauge("memory_available_bytes", "What is free under the limit on this pool's memory.")
      .add(report.memory_available->count);
  out.gauge("memory_headroom_bytes", "What new jobs may take: the available less reservations and memory.headroom.")
      .add((*report.memory_available - report.memory_reserved - config.memory.headroom).count);
}

/// The known queues, then others while there is room, and the rest added up as "*".
ByName<QueueStatus> labelled_queues(const FleetStatus& status, const std::set<std::string>& known) {
  ByName<QueueStatus> labelled;
  for (const auto& name : known) labelled[name];
  for (const auto& queue : status.queues) {
    const bool has_label = labelled.size() < max_queues_labelled || labelled.contains(queue.name);
    QueueStatus& sum = labelled[has_label ? queue.name : "*"];
    sum.waiting += queue.waiting;
    sum.claimable += queue.claimable;
    sum.delayed += queue.delayed;
    sum.running += queue.running;
    sum.paused = sum.paused || queue.paused;
    sum.oldest_waited_ms = std::max(sum.oldest_waited_ms, queue.oldest_waited_ms);
  }
  return labelled;
}

void expose_queues(Exposition& out, const FleetView& fleet, const std::set<std::string>& known) {
  auto& waiting = out.gauge("waiting", "Jobs that are due and have not started.");
  auto& claimable = out.gauge("claimable", "An estimate of the waiting jobs that limits would let start now.");
  auto& delayed = out.gauge("delayed", "Jobs that are not due yet.");
  auto& running = out.gauge("running", "Jobs that the fleet has claimed.");
  auto& oldest = out.gauge("oldest_waiting_seconds", "How long the oldest waiting job has been due.");
  auto& paused = out.gauge("paused", "1 while the queue is paused.");
  const auto queues = labelled_queues(fleet.status, known);
  for (const auto& [name, queue] : queues) {
    const Labels labels{{"queue", name}};
    waiting.add(queue.waiting, labels);
    claimable.add(queue.claimable, labels);
    delayed.add(queue.delayed, labels);
    running.add(queue.running, labels);
    oldest.add(in_seconds(queue.oldest_waited_ms.value_or(0) * 1ms), labels);
    paused.add(queue.paused, labels);
  }

  std::map<std::pair<std::string, WaitReason>, std::int64_t> by_reason;
  for (const WaitingJobs& each : fleet.waiting)
    by_reason[{queues.contains(each.queue) ? each.queue : "*", each.why.reason.value()}] += each.jobs;
  auto& reasons = out.gauge("waiting_by_reason", "Waiting jobs by what `queue why` would say.");
  for (const auto& [key, jobs] : by_reason)
    reasons.add(jobs, {{"queue", key.first}, {"reason", std::string(name_of(key.second))}});
}

void expose_fleet(Exposition& out, const FleetView& fleet) {
  const FleetStatus& status = fleet.status;
  out.counter("failed_total", "Jobs that have ended in a failure which their framework handled.")
      .add(status.jobs.at("failed"));
  out.gauge("dead", "Jobs that are dead until they are retried or purged.").add(status.jobs.at("dead"));
  out.gauge("dead_bytes", "What dead jobs hold of the store's memory.").add(status.dead_bytes.count);
  if (status.max_memory) out.gauge("store_max_bytes", "The store's maxmemory.").add(status.max_memory->count);
  out.gauge("stuck_order_keys", "Order keys that a dead job holds.").add(fleet.stuck_orders.count);
  out.gauge("supervisors", "Live supervisors in the fleet.").add(status.supervisors.size());
  out.gauge("supervisors_disagree", "1 while the supervisors' limits differ.").add(status.supervisors_disagree);

  auto& used = out.gauge("budget_used", "How much of a limit is in use; under a pattern, by the fullest group.");
  auto& limit = out.gauge("budget_limit", "A limit, budget or rate; under a pattern, that of each group.");
  for (const BudgetUse& use : fleet.budgets) {
    const Labels labels{{"scope", use.scope}, {"name", use.name}, {"setting", use.setting}};
    used.add(use.used, labels);
    limit.add(use.limit, labels);
  }

  auto& runs = out.gauge("workflow_runs", "Runs that the store has, by status.");
  for (const auto& [name, count] : fleet.runs.runs) runs.add(count, {{"status", name}});
  auto& trips = out.counter("guardrail_trips_total", "Times that a guardrail has stopped a run.");
  for (const auto& [name, count] : fleet.runs.trips) trips.add(count, {{"guardrail", name}});
  auto& failures = out.counter("workflow_failures_total", "Times that a run has failed.");
  for (const auto& [workflow, causes] : fleet.runs.failures) {
    for (const auto& [cause, count] : causes) failures.add(count, {{"workflow", workflow}, {"cause", cause}});
  }

  auto& deferrals = out.counter("deferrals_total", "Times that the fleet began to hold waiting work back.");
  for (const WaitReason reason : deferral_reasons) {
    const std::string name(name_of(reason));
    const auto count = status.deferrals.find(name);
    deferrals.add(count != status.deferrals.end() ? count->second : 0, {{"reason", name}});
  }
}

void expose_schedules(Exposition& out, const SchedulesStatus& status) {
  out.gauge("schedules", "Schedules in force.").add(status.count);
  out.gauge("schedules_failing", "Schedules whose latest firing failed.").add(status.failing_count);
  out.gauge("schedule_late_seconds", "How long the earliest schedule that is due has waited to be fired.")
      .add(in_seconds(status.late_ms * 1ms));
  auto& firings = out.counter("firings_total", "Firings of all schedules, by outcome.");
  firings.add(status.fired, {{"outcome", "fired"}});
  firings.add(status.skipped, {{"outcome", "skipped"}});
  firings.add(status.failed, {{"outcome", "failed"}});
  auto& skips = out.counter("schedule_skips_total", "Skipped firings of a config's schedule.");
  auto& last = out.gauge("schedule_last_fired_timestamp_seconds", "When a config's schedule last made a job or run.");
  for (const ScheduleView& schedule : status.configured) {
    skips.add(schedule.skipped, {{"schedule", schedule.name}});
    if (schedule.last_at_ms) last.add(in_seconds(*schedule.last_at_ms * 1ms), {{"schedule", schedule.name}});
  }
}

}  // namespace

std::string Metrics::text(const PoolView& pool, const FleetView* fleet) {
  const SupervisorReport report = pool.report();
  Exposition out;
  out.gauge("store_up", "1 if the store answered; the fleet's figures are left out if not.").add(fleet != nullptr);
  expose_handlers(out, pool);
  expose_classes(out, pool);
  expose_failing_handlers(out, report, *pool.config);
  expose_pool(out, report, *pool.config);
  if (fleet == nullptr) return out.text();

  known_queues_.insert(report.queues.begin(), report.queues.end());
  for (const auto& queue : fleet->status.queues) {
    if (known_queues_.size() < max_queues_remembered) known_queues_.insert(queue.name);
  }
  expose_queues(out, *fleet, known_queues_);
  expose_fleet(out, *fleet);
  expose_schedules(out, fleet->schedules);
  return out.text();
}

}  // namespace queue
