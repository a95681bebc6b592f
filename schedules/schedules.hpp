// What commands do with schedules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedules/schedule_view.hpp"
#include "store/client.hpp"

namespace queue {

/// Adds it, or replaces the one of that name.
void set_schedule(Client& client, const std::string& name, const ScheduleDefinition& definition, std::string payload);

/// False if there was none.
[[nodiscard]] bool remove_schedule(Client& client, const std::string& name);

/// Fires it now, and returns the id of the job or run; nothing if there is no such schedule.
[[nodiscard]] std::optional<std::string> run_schedule(Client& client, const std::string& name, bool may_overlap);

[[nodiscard]] std::optional<ScheduleView> inspect_schedule(Client& client, const std::string& name);

/// By name, from the first past `after`.
[[nodiscard]] std::vector<ScheduleView> list_schedules(Client& client, std::string after, std::size_t max_schedules);

[[nodiscard]] SchedulesStatus schedules_status(Client& client);

}  // namespace queue
