// When the pool grows and shrinks: pure decisions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace queue {

/// What gives the pool its size.
enum class Constraint : std::uint8_t { backlog, min, max, memory, cpu, connections };
[[nodiscard]] std::string_view name_of(Constraint constraint);

struct Bounds {
  int min = 1;
  int max = 1;
  bool operator==(const Bounds&) const = default;
};

/// One handler's jobs that could start now as far as limits go.
struct Demand {
  std::int64_t claimable = 0;
  int concurrency = 1;
  Bytes worker_needs;  ///< the memory of one more worker that runs these jobs
  bool admitted = true;
  bool lacks_cpu = false;  ///< that, and not memory, is why they are not admitted
};

struct GrowthSnapshot {
  int workers = 0;
  int starting = 0;  ///< of those, the ones that have yet to make their first claim
  std::vector<Demand> demands;
  std::optional<Bytes> room;                  ///< beside running jobs at their peaks
  std::optional<std::int64_t> whole_workers;  ///< how many more of `worker_memory` fit
};

struct Growth {
  int add = 0;
  Constraint constraint = Constraint::backlog;
  bool operator==(const Growth&) const = default;
};

[[nodiscard]] Growth decide_growth(const GrowthSnapshot& pool, const Bounds& bounds);

/// `idle_for` has each worker that stays so far: how long it has been idle, or nothing if it is not. Returns the
/// indexes of those to retire. A busy one is among them only if `max` has been lowered, and finishes its jobs first.
[[nodiscard]] std::vector<std::size_t> decide_retirements(const std::vector<std::optional<Duration>>& idle_for,
                                                          const Bounds& bounds, Duration idle_grace);

/// Measurements wobble, and a pool that followed each of them would flap. So an automatic `max_workers` follows a large
/// change at once, and a small one when it has lasted.
class Damper {
 public:
  [[nodiscard]] bool follows(int current, int proposed, Instant now);

 private:
  int side_ = 0;  ///< of the current value, on which proposals have been
  Instant since_;
};

/// The pause before a dead worker is replaced, after so many deaths of replacements in a row.
[[nodiscard]] Duration respawn_pause(int deaths);

}  // namespace queue
