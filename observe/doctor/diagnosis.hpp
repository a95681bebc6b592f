// From the fleet's measurements to what holds it back, and the setting to change: a pure decision.
#pragma once

#include "observe/doctor/finding.hpp"
#include "observe/fleet_view.hpp"

namespace queue {

/// Supervisors that are missing or disagree, handlers that cannot start, and jobs that will not start by themselves.
[[nodiscard]] Findings check_fleet(const FleetView& fleet);

/// Schedules that are late, fail or skip.
[[nodiscard]] Findings check_firings(const SchedulesStatus& status);

/// Where jobs spend their time.
[[nodiscard]] Findings diagnose(const FleetView& fleet);

}  // namespace queue
