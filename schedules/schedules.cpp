#include "schedules/schedules.hpp"

#include <utility>

#include "schedules/timing.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

/// The store knows the next firing only once a supervisor has worked it out.
void fill_in_next(std::vector<ScheduleView>& schedules) {
  for (ScheduleView& schedule : schedules) {
    if (schedule.next_at_ms) continue;
    try {
      const auto next = Timing(schedule).next_after(WallTime(schedule.after_ms * 1ms));
      if (next) schedule.next_at_ms = next->time_since_epoch().count();
    } catch (const InputError& error) {
      schedule.error = error.what();
    }
  }
}

std::vector<ScheduleView> views_in(std::string_view json) {
  auto schedules = decode_json<std::vector<ScheduleView>>(json);
  fill_in_next(schedules);
  return schedules;
}

}  // namespace

void set_schedule(Client& client, const std::string& name, const ScheduleDefinition& definition, std::string payload) {
  client.call_once_replicated("schedule_put", {name, encode_json(definition), std::move(payload)});
}

bool remove_schedule(Client& client, const std::string& name) {
  return client.call_once_replicated("schedule_delete", {name}).at(0) == "1";
}

std::optional<std::string> run_schedule(Client& client, const std::string& name, bool may_overlap) {
  const Parts reply = client.call_once_replicated("schedule_run", {name, may_overlap ? "1" : "0"});
  if (reply.empty()) return std::nullopt;
  if (reply.at(1) == "run") advance_run(client, reply.front());
  return reply.front();
}

std::optional<ScheduleView> inspect_schedule(Client& client, const std::string& name) {
  auto found = views_in(client.call("schedule_inspect", {name}).at(0));
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<ScheduleView> list_schedules(Client& client, std::string after, std::size_t max_schedules) {
  std::vector<ScheduleView> all;
  do {
    const Parts reply = client.call("schedule_list", {after});
    after = reply.at(0);
    for (ScheduleView& schedule : views_in(reply.at(1))) {
      if (all.size() < max_schedules) all.push_back(std::move(schedule));
    }
  } while (!after.empty() && all.size() < max_schedules);
  return all;
}

SchedulesStatus schedules_status(Client& client) {
  auto status = decode_json<SchedulesStatus>(client.call("schedule_status").at(0));
  fill_in_next(status.configured);
  return status;
}

}  // namespace queue
