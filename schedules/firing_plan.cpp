#include "schedules/firing_plan.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "schedules/timing.hpp"

namespace queue {
namespace {

FiringPlan plan_firing(const DueSchedule& schedule, WallTime now) {
  FiringPlan plan{.name = schedule.name, .basis = schedule.basis};
  try {
    const Timing timing(schedule);
    const WallTime after(schedule.after_ms);
    const WallTime never(end_of_wall_time);
    if (const auto at = timing.last_between(after, now)) plan.at_ms = at->time_since_epoch();
    // `after` is the later one if the clock has been set back.
    const WallTime next = timing.next_after(std::max(now, after)).value_or(never);
    plan.next_ms = next.time_since_epoch();
    plan.period_ms = timing.next_after(next).value_or(never) - next;
  } catch (const InputError& error) {
    plan.error = error.what();
  }
  return plan;
}

}  // namespace

std::vector<FiringPlan> plan_firings(const DueSchedules& taken) {
  std::vector<FiringPlan> plans;
  plans.reserve(taken.due.size());
  for (const DueSchedule& schedule : taken.due) plans.push_back(plan_firing(schedule, WallTime(taken.now_ms)));
  return plans;
}

}  // namespace queue
