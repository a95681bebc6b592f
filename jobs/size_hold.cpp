#include "jobs/size_hold.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "admission/buffer_ledger.hpp"

namespace queue {

SizeHold size_hold_of(const SupervisorReport& pool, const WaitFacts& facts) {
  const JobView& job = facts.job;
  if (job.memory_bytes && pool.largest_job && *job.memory_bytes > *pool.largest_job) return SizeHold::too_large;
  if (!pool.memory_room) return SizeHold::none;
  const auto size = std::max(job.memory_bytes, job.reached_bytes);
  if (size && *size > *pool.memory_room) return SizeHold::no_room;
  if (!facts.large_payload) return SizeHold::none;
  const bool fits = size.value_or(Bytes{}) + *facts.large_payload * buffer_copies <= *pool.memory_room;
  return fits ? SizeHold::none : SizeHold::no_room_for_payload;
}

std::string describe_size_hold(SizeHold hold, const SupervisorReport& pool, const WaitFacts& facts) {
  const auto text = [](const std::optional<Bytes>& size) { return format_size(std::max(size.value_or(Bytes{}), {})); };
  const JobView& job = facts.job;
  const std::string where = fmt::format("{} (pid {})", pool.host, pool.pid);
  if (hold == SizeHold::too_large) {
    return fmt::format(
        "waiting aside: it declares {} of memory (--memory), too much for every pool; even alone it could have only {} "
        "on {}",
        text(job.memory_bytes), text(pool.largest_job), where);
  }
  if (hold == SizeHold::no_room_for_payload) {
    return fmt::format(
        "waiting on {}: a worker must hold its payload of {} twice, and {} of memory is left for the job", where,
        text(facts.large_payload), text(pool.memory_room));
  }
  const bool is_seen = job.reached_bytes > job.memory_bytes;
  return fmt::format("waiting on {}: it {} {} of memory, and {} is left for it", where,
                     is_seen ? "was ended for its size and is taken to need" : "declares",
                     text(is_seen ? job.reached_bytes : job.memory_bytes), text(pool.memory_room));
}

}  // namespace queue
