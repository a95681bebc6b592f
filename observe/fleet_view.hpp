// One look at the whole fleet, of a bounded size, for metrics, the dashboard and the doctor.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/status.hpp"
#include "jobs/stuck_orders.hpp"
#include "jobs/waiting_jobs.hpp"
#include "schedules/schedule_view.hpp"
#include "workflow/run_view.hpp"

namespace queue {

/// One limit, and how much of it is in use.
struct BudgetUse {
  std::string scope;    ///< queue, group or handler
  std::string name;     ///< for wildcard groups, their pattern
  std::string setting;  ///< its key in the config
  std::int64_t used = 0;
  std::int64_t limit = 0;
  std::optional<Duration> window;
  std::string fullest;  ///< of the groups under a pattern, the one that `used` is from
};

struct FleetView {
  FleetStatus status;
  std::vector<BudgetUse> budgets;
  std::vector<WaitingJobs> waiting;
  StuckOrders stuck_orders;
  RunTotals runs;
  SchedulesStatus schedules;
};

/// Many short calls. Throws StoreError.
[[nodiscard]] FleetView view_fleet(Client& client, const Config& config);

[[nodiscard]] JsonObject to_json(const FleetView& view);

}  // namespace queue
