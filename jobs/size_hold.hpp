// Whether what a job brings itself, and not what its handler needs, keeps it from a pool.
#pragma once

#include <string>

#include "jobs/wait_facts.hpp"

namespace queue {

enum class SizeHold : std::uint8_t {
  none,
  too_large,  ///< waiting would not help
  no_room,
  no_room_for_payload,
};

[[nodiscard]] SizeHold size_hold_of(const SupervisorReport& pool, const WaitFacts& facts);
/// For a hold that `size_hold_of` gave. The words for `too_large` take it that no other pool has the room.
[[nodiscard]] std::string describe_size_hold(SizeHold hold, const SupervisorReport& pool, const WaitFacts& facts);

}  // namespace queue
