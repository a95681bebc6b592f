// How long a worker keeps an outcome back for others. Jobs that start together tend to end together, and one call for
// them all costs Redis a fraction of a call for each.
#pragma once

#include <map>

#include "core/units.hpp"

namespace queue {

class Gathering {
 public:
  void note_start(Instant claimed) { ++running_[claimed]; }
  /// Only a success waits, as any other outcome may pause a provider or hand its job to another worker.
  void note_end(Instant claimed, Duration took, bool is_success, Instant now);

  /// In the past unless a job is expected to end within moments.
  [[nodiscard]] Instant ends() const { return ends_; }

 private:
  std::map<Instant, int> running_;  ///< by when they were claimed
  Instant ends_;
  Instant first_claimed_;  ///< this and the next bound the jobs that are waited for
  Instant last_claimed_;
};

}  // namespace queue
