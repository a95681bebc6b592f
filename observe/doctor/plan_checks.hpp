// Whether the plans that tenants are on are still in the config.
#pragma once

#include <cstdint>

#include "core/by_name.hpp"
#include "observe/doctor/finding.hpp"

namespace queue {

/// `withdrawn` is as from withdrawn_plans in budgets/run_time_limits.hpp.
[[nodiscard]] Findings check_plans(const ByName<std::int64_t>& withdrawn);

}  // namespace queue
