// Schedules, for people.
#pragma once

#include <string>
#include <vector>

#include "cli/parser/command.hpp"
#include "schedules/schedule_view.hpp"

namespace queue {

inline constexpr Operand schedule_name_operand{"NAME", "The schedule's name"};

[[nodiscard]] std::string schedules_text(const std::vector<ScheduleView>& schedules);

/// The part of `queue status`; empty without a schedule.
[[nodiscard]] std::string schedules_status_text(const SchedulesStatus& status);

/// The error for a name that the store lacks.
[[nodiscard]] std::string no_such_schedule(const std::string& name, const Config& config);

}  // namespace queue
