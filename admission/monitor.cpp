#include "admission/monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "admission/shed.hpp"
#include "probe/process_memory.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

// Pressure is high when every task stalls on memory for this share of each of so many seconds.
constexpr double high_stall_share = 0.3;
constexpr int seconds_of_pressure = 3;
constexpr Duration rest_after_pressure = 30s;
// About as fast as jobs can fill memory.
constexpr Bytes fastest_growth_a_second = 8_GiB;

struct Measured {
  std::size_t index = 0;
  Cell cell;
  std::vector<int> pids;
  ProcessMemory memory;
};

/// Reads /proc without the lock. A process that has lost its parent counts for the handler whose group it is in.
std::vector<Measured> measure_handlers(const Ledger& ledger, const std::map<int, int>& workers) {
  std::vector<Measured> all;
  {
    const auto books = ledger.open();
    for (std::size_t index = 0; index < books->cells().size(); ++index) {
      if (const Cell& cell = books->cells()[index]; cell.pid != 0) all.push_back({index, cell});
    }
  }
  for (auto& each : all) {
    const auto worker = workers.find(each.cell.worker);
    auto roots = worker != workers.end() ? children_of(worker->second) : std::vector<int>{};
    std::erase_if(roots, [&](int pid) { return pid != each.cell.pid && ::getpgid(pid) != each.cell.pid; });
    each.pids = with_descendants(std::move(roots));
    each.memory = memory_of(each.pids);
  }
  return all;
}

Duration interval_for(const Books& books, const std::optional<Bytes>& available, Duration cost) {
  Duration interval = 100ms;
  if (available)
    interval = std::clamp<Duration>(1000ms * available->count / fastest_growth_a_second.count, 10ms, interval);
  for (const Cell& cell : books.cells()) {
    if (cell.busy() && books.handlers.at(cell.handler).limit) interval = std::min<Duration>(interval, 25ms);
  }
  return std::max(interval, std::min<Duration>(cost * 4, 250ms));
}

Duration own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
}

}  // namespace

void Monitor::measure_own(const std::map<int, int>& workers, Instant now) {
  if (workers.size() == own_workers_ && now - own_measured_ < 1s) return;
  Bytes all_workers;
  for (const auto& [number, pid] : workers) all_workers += memory_of({pid}).held + worker_overhead;
  const Bytes supervisor = memory_of({::getpid()}).held;
  reading_.worker_size =
      std::max(supervisor + worker_overhead, all_workers / std::max<std::int64_t>(1, std::ssize(workers)));
  own_ = supervisor + all_workers;
  own_workers_ = workers.size();
  own_measured_ = now;
}

bool Monitor::is_under_pressure(Instant now) {
  if (now - stall_read_ < 1s) return false;
  const auto stall = probe_.memory_stall();
  const bool high =
      stall && stall_ && in_seconds(*stall - *stall_) > high_stall_share * in_seconds(elapsed(stall_read_, now));
  stall_ = stall;
  stall_read_ = now;
  seconds_stalled_ = high ? seconds_stalled_ + 1 : 0;
  if (seconds_stalled_ < seconds_of_pressure) return false;
  seconds_stalled_ = 0;
  return true;
}

const Monitor::Reading& Monitor::look(const MemoryConfig& config, const std::map<int, int>& workers) {
  const Instant now = Clock::now();
  const Duration cpu_before = own_cpu_time();
  measure_own(workers, now);
  // The trees come before the free memory, so that growth in between makes the capacity too small, not too large.
  const auto measured = measure_handlers(ledger_, workers);
  const MemorySnapshot host = config.aware ? probe_.memory() : MemorySnapshot{};
  Strain strain{.available = host.available, .headroom = config.headroom};
  strain.under_pressure = config.aware && is_under_pressure(now);

  std::vector<int> doomed;
  {
    const auto books = ledger_.open();
    Bytes used;
    for (const auto& each : measured) {
      Cell& cell = books->cell_store.at(each.index);
      if (cell.serial != each.cell.serial) continue;
      note_use(cell, each.memory.held, each.memory.mapped, now);
      used += cell.used;
    }
    reading_.limit = host.limit;
    if (const auto& cap = config.limit) {
      strain.available = std::min(host.available.value_or(*cap), *cap - own_ - used);
      reading_.limit = std::min(host.limit.value_or(*cap), *cap);
    }
    books->ceiling =
        reading_.limit ? std::optional(*reading_.limit - config.headroom - reading_.worker_size * 2) : std::nullopt;
    books->capacity = strain.available ? std::optional(*strain.available + used - config.headroom) : std::nullopt;
    if (strain.available && reading_.available) strain.fall = *reading_.available - *strain.available;
    strain.limit = reading_.limit.value_or(Bytes{});

    for (const Kill& kill : decide_kills(*books, strain, now)) {
      const auto found = std::ranges::find(measured, kill.cell, &Measured::index);
      Cell& cell = books->cell_store.at(kill.cell);
      cell.verdict = kill.verdict;
      cell.bound = kill.bound;
      doomed.push_back(cell.pid);
      if (found != measured.end() && found->cell.serial == cell.serial)
        doomed.insert(doomed.end(), found->pids.begin(), found->pids.end());
    }
    if (strain.under_pressure) {
      books->most_busy = std::max<int>(1, static_cast<int>(std::ranges::count_if(books->cells(), &Cell::busy)) - 1);
      pressed_until_ = now + rest_after_pressure;
    } else if (now > pressed_until_) {
      books->most_busy.reset();
    }
    reading_.available = strain.available;
    reading_.next_in = interval_for(*books, strain.available, own_cpu_time() - cpu_before);
  }
  for (const int pid : doomed) ::kill(pid, SIGKILL);
  return reading_;
}

}  // namespace queue
