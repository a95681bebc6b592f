// A supervisor's two calls to fire schedules, on the store of a Rig.
#pragma once

#include "schedules/firing_plan.hpp"
#include "schedules/schedule_view.hpp"
#include "tests/unit/boundary.hpp"

namespace queue::rig {

inline DueSchedules take_due(Rig& rig, const std::string& supervisor = "s") {
  return strictly<DueSchedules>(rig.call("schedule_take", {supervisor}).at(0));
}

inline std::vector<Firing> fire_planned(Rig& rig, const std::vector<FiringPlan>& plans) {
  return strictly<std::vector<Firing>>(rig.call("schedule_fire", {encode_json(plans)}).at(0));
}

inline std::vector<Firing> fire_all_due(Rig& rig, const std::string& supervisor = "s") {
  std::vector<Firing> all;
  rig.settle();
  for (DueSchedules taken; !(taken = take_due(rig, supervisor)).due.empty();) {
    for (const Firing& firing : fire_planned(rig, plan_firings(taken))) all.push_back(firing);
  }
  return all;
}

inline std::vector<ScheduleView> listed_schedules(Rig& rig) {
  return strictly<std::vector<ScheduleView>>(rig.call("schedule_list", {""}).at(1));
}

}  // namespace queue::rig
