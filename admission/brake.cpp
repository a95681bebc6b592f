#include "admission/brake.hpp"

#include <algorithm>
#include <csignal>

#include "admission/brake_policy.hpp"
#include "probe/cpu_time.hpp"
#include "process/signal.hpp"

namespace queue {
namespace {

/// A quota does not count here, since it lets all CPUs run until it is used up. One job may have several threads.
int cpus_that_jobs_could_use(std::size_t workers) {
  static const auto cpus = std::max<std::size_t>(std::thread::hardware_concurrency(), 1);
  return static_cast<int>(std::min(cpus, std::max<std::size_t>(workers, 4)));
}

}  // namespace

Brake::~Brake() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

Monitor::Reading Brake::look(std::shared_ptr<const Config> config, std::map<int, int> workers, bool is_working) {
  const std::lock_guard looking(monitor_mutex_);
  return look_and_watch({std::move(config), std::move(workers), is_working});
}

Monitor::Reading Brake::look_and_watch(Watch watch, Bytes leap) {
  Monitor::Reading reading = watch.reading = monitor_.look(*watch.config, watch.workers, leap);
  const bool is_at_risk =
      (watch.is_working || reading.busy > 0) && reading.available &&
      time_to_next_reading(*reading.available - reading.margin, cpus_that_jobs_could_use(watch.workers.size()), 0s);
  const std::lock_guard lock(mutex_);
  watch_ = std::make_shared<const Watch>(std::move(watch));
  if (std::exchange(is_watching_, is_at_risk) || !is_at_risk) return reading;
  if (!thread_.joinable()) thread_ = std::thread(&Brake::run, this);
  changed_.notify_one();
  return reading;
}

std::vector<int> Brake::busy_processes() const {
  std::vector<int> pids;
  const auto host_state = shared_memory_.lock();
  for (const TrackedProcess& tracked : host_state->processes()) {
    if (tracked.busy() && tracked.pid != 0) pids.push_back(tracked.pid);
  }
  return pids;
}

/// No file has the sum that `memory.limit` caps, so under that the processes are read, though only in brief.
std::optional<Bytes> Brake::read_available(const Watch& watch) const {
  const auto of_host = watch.config->memory.aware ? probe_.memory().available : std::nullopt;
  const Monitor::Reading& reading = watch.reading;
  if (!reading.left_under_limit) return of_host;
  std::vector<int> pids = busy_processes();
  pids.insert(pids.end(), reading.pids.begin(), reading.pids.end());
  std::ranges::sort(pids);
  pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
  return least_of(of_host, *reading.left_under_limit - (anonymous_memory_of(pids) - reading.anonymous));
}

/// Which jobs grow is known only after the look, so all are stopped for it.
void Brake::stop_and_look(const Watch& watch, Bytes leap) {
  // The processes of the last look go first, as that needs no lock. Some have left their job's process group.
  for (const int pid : watch.reading.pids) signal_process(pid, SIGSTOP);
  const std::vector<int> leaders = busy_processes();
  for (const int leader : leaders) signal_group(leader, SIGSTOP);
  ++shared_memory_.lock()->brakings;
  {
    const std::lock_guard looking(monitor_mutex_);
    look_and_watch(*watch_, leap);
  }
  for (const int leader : leaders) signal_group(leader, SIGCONT);
  for (const int pid : watch.reading.pids) signal_process(pid, SIGCONT);
}

void Brake::run() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::optional<Bytes> before;
  Bytes leap;
  Bytes own_growth;
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    if (!is_watching_) {
      before.reset();
      leap = {};
      changed_.wait(lock);
      continue;
    }
    const std::shared_ptr<const Watch> watch = watch_;
    lock.unlock();
    const Bytes at_look = watch->reading.available.value_or(Bytes{});
    const Bytes margin = watch->reading.margin;
    const Duration cpu_before = own_cpu_time().value_or(0s);
    const Bytes available = read_available(*watch).value_or(at_look);
    const Duration cost = own_cpu_time().value_or(0s) - cpu_before;
    const Bytes fall = std::exchange(before, available).value_or(available) - available;
    leap = leap_after(leap, fall, watch->reading.own_growth - own_growth);
    own_growth = watch->reading.own_growth;
    if (decide_brake({available, leap, at_look, margin})) stop_and_look(*watch, leap);
    const auto rest = time_to_next_reading(available - margin, cpus_that_jobs_could_use(watch->workers.size()), cost);
    lock.lock();
    changed_.wait_for(lock, rest.value_or(100ms), [this] { return is_ending_; });
  }
}

}  // namespace queue
