#include "schedules/schedule_view.hpp"

namespace queue {

JsonObject to_json(const ScheduleView& schedule) {
  JsonObject options;
  for (std::size_t i = 0; i + 1 < schedule.options.size(); i += 2) {
    options.add(schedule.options[i], schedule.options[i + 1]);
  }
  return json_with_nulls(schedule, {"options", "after_ms"}).add("options", options);
}

JsonObject to_json(const SchedulesStatus& status) {
  const auto list_of = [](const std::vector<ScheduleView>& schedules) {
    JsonArray list;
    for (const ScheduleView& schedule : schedules) list.add(to_json(schedule));
    return list;
  };
  JsonObject json = json_with_nulls(status, {"configured", "failing"});
  return json.add("configured", list_of(status.configured)).add("failing", list_of(status.failing));
}

}  // namespace queue
