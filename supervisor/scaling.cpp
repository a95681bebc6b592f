#include "supervisor/scaling.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "fleet/report.hpp"

namespace queue {

std::string_view name_of(Constraint constraint) { return pool_constraints.at(static_cast<std::size_t>(constraint)); }

Growth decide_growth(const GrowthSnapshot& pool, const Bounds& bounds) {
  std::int64_t needed = 0;
  std::int64_t fitting = 0;
  std::int64_t lacking_cpu = 0;
  auto room = pool.room;
  for (const Demand& demand : pool.demands) {
    std::int64_t workers = (demand.claimable + demand.concurrency - 1) / demand.concurrency;
    needed += workers;
    if (demand.lacks_cpu) lacking_cpu += workers;
    if (!demand.admitted) continue;
    if (room && demand.worker_needs > Bytes{}) {
      workers = std::clamp<std::int64_t>(room->count / demand.worker_needs.count, 0, workers);
      *room -= demand.worker_needs * workers;
    }
    fitting += workers;
  }
  needed -= pool.starting;
  fitting = std::min(fitting - pool.starting, pool.whole_workers.value_or(needed));
  // One worker is always worth its memory, or nothing would ever run.
  if (pool.workers == 0 && needed > 0 && std::ranges::any_of(pool.demands, &Demand::admitted)) {
    fitting = std::max<std::int64_t>(fitting, 1);
  }

  const std::int64_t to_max = bounds.max - pool.workers;
  const int add = static_cast<int>(std::max<std::int64_t>({std::min(fitting, to_max), bounds.min - pool.workers, 0}));
  if (needed > add && add >= to_max) return {add, Constraint::max};
  if (needed > add) return {add, needed - lacking_cpu > add ? Constraint::memory : Constraint::cpu};
  return {add, needed < add || (add == 0 && pool.workers <= bounds.min) ? Constraint::min : Constraint::backlog};
}

std::vector<std::size_t> decide_retirements(const std::vector<std::optional<Duration>>& idle_for, const Bounds& bounds,
                                            Duration idle_grace) {
  std::vector<std::size_t> order(idle_for.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return idle_for[index]; });
  std::size_t count = 0;
  for (auto staying = std::ssize(order); staying > bounds.min; --staying, ++count) {
    if (staying <= bounds.max && idle_for[order[count]] < idle_grace) break;
  }
  order.resize(count);
  return order;
}

bool Damper::follows(int current, int proposed, Instant now) {
  constexpr Duration lasting = 10s;
  const int side = std::clamp(proposed - current, -1, 1);
  if (std::exchange(side_, side) != side) since_ = now;
  const bool is_large = std::abs(proposed - current) > std::max(1, current / 4);
  if (!is_large && (side == 0 || now - since_ < lasting)) return false;
  side_ = 0;
  return true;
}

Duration respawn_pause(int deaths) {
  return deaths <= 1 ? 0ms : std::min<Duration>(50ms * (1 << std::min(deaths - 1, 10)), 5s);
}

}  // namespace queue
