#include "admission/monitor.hpp"

#include <algorithm>
#include <cmath>

#include "probe/cpu_time.hpp"
#include "process/signal.hpp"

namespace queue {
namespace {

constexpr Duration pressure_rest = 30s;
// About as fast as jobs can fill memory.
constexpr Bytes fastest_growth_a_second = 8_GiB;
/// A smaller fall of the free memory sheds nothing, whoever is taken for its cause.
constexpr Bytes notable_fall = 4_MiB;

/// Watching takes at most about a fifth of a CPU.
Duration shortest_interval(Duration cost) { return std::clamp<Duration>(cost * 4, 10ms, 250ms); }

Duration interval_for(const HostState& host_state, const Strain& strain, Duration shortest) {
  Duration interval = 100ms;
  if (strain.available) {
    const auto share_of = [&](Bytes size) {
      return static_cast<double>(strain.available->count) / static_cast<double>(std::max(size, 1_MiB).count);
    };
    const double seconds =
        std::min(share_of(fastest_growth_a_second), share_of(strain.fall) * in_seconds(shortest) / 4);
    interval = std::min(interval, Duration(std::llround(seconds * 1e6)));
  }
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.busy() && host_state.handlers.at(tracked.handler).limit) interval = std::min<Duration>(interval, 25ms);
  }
  return std::max(interval, shortest);
}

/// How far a figure will fall in `ahead`, if it goes on as it has over `since`.
Bytes fall_to_come(const std::optional<Bytes>& before, const std::optional<Bytes>& now, Duration since,
                   Duration ahead) {
  if (!before || !now || *now >= *before) return {};
  return (*before - *now) / std::max(since, ahead).count() * ahead.count();
}

/// Records why each process is killed, and returns their pids with those of their descendants.
std::vector<int> record_kills(HostState& host_state, Counters& counters, const std::vector<Kill>& kills,
                              const std::vector<MeasuredProcess>& measured) {
  std::vector<int> doomed;
  for (const Kill& kill : kills) {
    TrackedProcess& tracked = host_state.process_table.at(kill.tracked);
    host_state.note_kill(tracked, kill.kill_reason);
    tracked.bound = kill.bound;
    counters.handlers.at(tracked.handler).sheds.add();
    doomed.push_back(tracked.pid);
    const auto found = std::ranges::find(measured, kill.tracked, &MeasuredProcess::index);
    if (found == measured.end() || found->tracked.serial != tracked.serial) continue;
    std::ranges::remove_copy(found->pids, std::back_inserter(doomed), tracked.pid);
  }
  return doomed;
}

void record_use(HostState& host_state, const MeasuredProcess& measured, Duration since, Instant now) {
  TrackedProcess& tracked = host_state.process_table.at(measured.index);
  if (tracked.serial != measured.tracked.serial) return;
  if (!measured.memory) {
    // Its last figure stands, and it has not been seen to stop growing.
    tracked.grew = now;
    return;
  }
  if (!is_growth(measured.memory->held, tracked.grew_to)) note_steady(tracked, since, measured.memory->stirring, now);
  note_use(tracked, measured.memory->held, measured.memory->mapped, now);
}

}  // namespace

Monitor::Monitor(const SharedMemory& shared_memory, const Probe& probe, const std::string& root)
    : shared_memory_(shared_memory), probe_(probe), meter_(shared_memory, root), cgroup_(probe.own_v2_cgroup()) {
  const auto& workers = cgroup_.workers();
  oom_counter_ = workers ? *workers + "/memory.events" : probe.oom_counter();
  const auto host_state = shared_memory.lock();
  workers.value_or("").copy(host_state->workers_cgroup.data(), host_state->workers_cgroup.size() - 1);
  oom_counter_.copy(host_state->oom_counter.data(), host_state->oom_counter.size() - 1);
}

void Monitor::expire_oom_kills(Instant now) {
  if (!oom_kill_expiry_.is_due(now)) return;
  const auto kills = oom_kills_in(oom_counter_);
  if (!kills) return;
  const auto host_state = shared_memory_.lock();
  const bool any_busy = std::ranges::any_of(host_state->processes(), &TrackedProcess::busy);
  host_state->oom_kills_explained =
      std::max(host_state->oom_kills_explained, oom_kill_expiry_.expired(*kills, any_busy, now));
}

void Monitor::kill(const std::vector<int>& doomed) {
  if (doomed.empty() || !kill_and_reclaim(doomed)) return;
  // What is back already must not count as yet to come, or the next kill would be late.
  const auto host_state = shared_memory_.lock();
  for (TrackedProcess& tracked : host_state->processes()) {
    if (std::ranges::find(doomed, tracked.pid) != doomed.end()) tracked.used = {};
  }
}

Bytes Monitor::measure_own(const Config& config, const std::map<int, int>& workers, Instant now) {
  // Large payloads and results come and go within moments.
  const BufferLedger before = shared_memory_.lock()->buffers;
  const Bytes filled = before.filled;
  if (filled != buffers_measured_) buffers_filled_at_ = now;
  const bool has_buffers = buffers_filled_at_ && now - *buffers_filled_at_ < 2s;
  // The host shows a payload as it arrives, and the ledger only once it is whole.
  const bool may_be_receiving = config.memory.aware && before.promised > Bytes{} && host_available_ &&
                                probe_.memory().available < *host_available_ - notable_fall;
  const Duration interval = has_buffers || may_be_receiving ? 500us * std::ssize(workers) : 1s;
  if (workers.size() == own_workers_ && now - own_measured_ < interval) return {};
  buffers_measured_ = filled;
  const PoolOverhead overhead = meter_.overhead(workers);
  const BufferLedger after = shared_memory_.lock()->buffers;
  const bool may_hold_buffers = has_buffers || after.filled != filled || after.promised > Bytes{};
  if (!may_hold_buffers) reading_.worker_size = overhead.each_worker;
  own_workers_ = workers.size();
  own_measured_ = now;
  const Bytes held_before = std::exchange(own_, overhead.total);
  return std::max(own_ - held_before, Bytes{});
}

void Monitor::set_capacity(HostState& host_state, std::optional<Bytes> capacity, Instant now) {
  host_state.capacity = capacity;
  host_state.buffers.measured = buffers_measured_;
  if (capacity && capacity < host_state.recent_capacity && now - capacity_was_best_ < 1s) return;
  host_state.recent_capacity = capacity;
  capacity_was_best_ = now;
}

void Monitor::rest_after_pressure(HostState& host_state, bool under_pressure, Instant now) {
  if (under_pressure) {
    host_state.max_busy =
        std::max<int>(1, static_cast<int>(std::ranges::count_if(host_state.processes(), &TrackedProcess::busy)) - 1);
    pressed_until_ = now + pressure_rest;
  } else if (now > pressed_until_) {
    host_state.max_busy.reset();
  }
}

const Monitor::Reading& Monitor::look(const Config& config, const std::map<int, int>& workers, Bytes leap) {
  const MemoryConfig& memory = config.memory;
  const Bytes own_growth = measure_own(config, workers, Clock::now());
  const Instant began = Clock::now();
  const auto cpu_before = own_cpu_time();
  // The free memory is read on both sides of the trees, so that no change in between makes the capacity too large.
  const auto read_host = [&] { return memory.aware ? probe_.memory() : MemorySnapshot{}; };
  const MemorySnapshot earlier = read_host();
  const auto measured = meter_.handlers(workers);
  const MemorySnapshot host = measured.empty() ? earlier : read_host();
  const Instant now = Clock::now();
  const auto cpu_after = own_cpu_time();
  const Duration shortest = shortest_interval(cpu_before && cpu_after ? *cpu_after - *cpu_before : elapsed(began, now));

  // Where a process could not be measured, `used` has its last figure. `seen` has not, since it may have freed that.
  Bytes used;
  Bytes seen;
  reading_.pids.clear();
  reading_.anonymous = {};
  for (const auto& each : measured) {
    std::ranges::copy(each.pids, std::back_inserter(reading_.pids));
    if (each.memory) reading_.anonymous += each.memory->anonymous;
    used += each.memory ? each.memory->held : each.tracked.used;
    if (each.memory) seen += each.memory->held;
  }
  const auto plus = [](std::optional<Bytes> size, Bytes more) { return size ? std::optional(*size + more) : size; };
  const auto pool_room = plus(memory.limit, Bytes{} - own_);
  reading_.left_under_limit = plus(pool_room, Bytes{} - used);
  const auto available = least_of(host.available, reading_.left_under_limit);
  const auto host_room = plus(least_of(host.available, earlier.available), seen);
  const auto capacity = plus(least_of(host_room, pool_room), Bytes{} - memory.headroom);
  const auto limit = least_of(host.limit, memory.limit);
  // A limit that has been lowered will not go on falling.
  if (limit != reading_.limit) reading_.available.reset();
  const Duration since = elapsed(std::exchange(read_at_, now), now);
  // What the workers have taken for payloads and results was admitted, and is no sign of more to come.
  const auto less_own_growth = [&](std::optional<Bytes> size) { return plus(size, Bytes{} - own_growth); };
  Strain strain{
      .available = available,
      .limit = limit.value_or(Bytes{}),
      .fall = fall_to_come(less_own_growth(reading_.available), available, since, shortest),
      .leap = std::max(leap - own_growth, Bytes{}),
      .headroom = memory.headroom,
      .under_pressure = memory.aware && pressure_.is_due(now) && pressure_.is_high(probe_.memory_stall(), now)};
  reading_.limit = limit;
  reading_.available = available;
  reading_.own_growth += own_growth;
  host_available_ = host.available;

  std::vector<int> doomed;
  {
    const auto host_state = shared_memory_.lock();
    for (const auto& each : measured) record_use(*host_state, each, since, now);
    const auto capacity_before = less_own_growth(host_state->capacity);
    strain.fall_outside = std::min(strain.fall, fall_to_come(capacity_before, capacity, since, shortest));
    set_capacity(*host_state, capacity, now);
    host_state->overdrawn = available && *available < memory.headroom;
    const Bytes smallest_pool = reading_.worker_size * (1 + std::max(1, config.pool.min_workers.value_or(1)));
    host_state->ceiling = limit ? std::optional(*limit - memory.headroom - smallest_pool) : std::nullopt;
    doomed = record_kills(*host_state, shared_memory_.counters(), decide_kills(*host_state, strain, now), measured);
    rest_after_pressure(*host_state, strain.under_pressure, now);
    reading_.next_in = interval_for(*host_state, strain, shortest);
    reading_.busy = static_cast<int>(std::ranges::count_if(host_state->processes(), &TrackedProcess::busy));
  }
  reading_.margin = shed_margin(memory.headroom, reading_.busy);
  // The kernel slows jobs only where they are shed too, or they would crawl for ever.
  cgroup_.throttle_after(plus(host.available, Bytes{} - reading_.margin));
  kill(doomed);
  expire_oom_kills(now);
  return reading_;
}

}  // namespace queue
