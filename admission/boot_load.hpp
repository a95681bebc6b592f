// How many warm processes may boot at once. A large application computes for seconds as it boots, so a boot for each
// job of a backlog would starve the running jobs, and might outlast `start_timeout`.
#pragma once

#include <cstdint>

#include "admission/host_state.hpp"

namespace queue {

/// How many more processes of the handler the CPUs have room to boot. A handler may always have one boot under way.
[[nodiscard]] std::int64_t boots_that_fit(const HostState& host_state, std::size_t handler, Instant now);

}  // namespace queue
