// What workers hold of large payloads and results. Once the supervisor has measured a buffer, the host's capacity
// allows for it, so this counts only what it has not. It is plain data, so that it can live in shared memory.
#pragma once

#include <cstdint>

#include "core/units.hpp"

namespace queue {

/// A worker holds a payload twice while it receives it, and a result twice while it sends it.
inline constexpr int buffer_copies = 2;

struct BufferLedger {
  Bytes filled;    ///< all that workers have ever taken
  Bytes measured;  ///< `filled`, when the workers were last measured
  /// For the payloads of claims that are under way. Most bring none, so this holds back only other such claims.
  Bytes promised;
  std::uint64_t epoch = 0;       ///< rises when the promises are forgotten, because their maker may have died
  std::uint64_t overdrawer = 0;  ///< the serial of the process whose result last grew without room
  Instant overdrawn_at;

  [[nodiscard]] Bytes unmeasured() const { return filled - measured; }
  void forget_promises() {
    promised = {};
    ++epoch;
  }
};

/// A handler's last large result, and how many jobs it had run by then.
struct LargeResult {
  Bytes size;
  std::int64_t jobs = 0;
};

}  // namespace queue
