#include "worker/gathering.hpp"

#include <algorithm>

namespace queue {
namespace {

/// The ended job's place under its limits stands idle meanwhile, so the wait is this small a part of its time.
constexpr int job_time_per_wait = 50;
constexpr Duration longest_gathering = 1ms;
/// A shorter wait would cost more than it saves.
constexpr Duration shortest_gathering = 100us;

}  // namespace

void Gathering::note_end(Instant claimed, Duration took, bool is_success, Instant now) {
  if (const auto own = running_.find(claimed); own != running_.end() && --own->second == 0) running_.erase(own);
  if (now >= ends_) {
    const Duration patience = std::min(took / job_time_per_wait, longest_gathering);
    if (patience < shortest_gathering) return;
    ends_ = now + patience;
    first_claimed_ = claimed;
    last_claimed_ = claimed + patience;
  }
  const auto next = running_.lower_bound(first_claimed_);
  if (!is_success || next == running_.end() || next->first > last_claimed_) ends_ = {};
}

}  // namespace queue
