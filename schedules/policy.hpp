// A config's whole policy: its limits, its workflows and its schedules.
#pragma once

#include "config/config.hpp"
#include "fleet/policy.hpp"

namespace queue {

[[nodiscard]] Policy policy_of(const Config& config);

}  // namespace queue
