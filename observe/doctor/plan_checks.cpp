#include "observe/doctor/plan_checks.hpp"

#include <fmt/core.h>

#include "config/diagnostics.hpp"

namespace queue {

Findings check_plans(const ByName<std::int64_t>& withdrawn) {
  Findings findings;
  for (const auto& [plan, accounts] : withdrawn) {
    findings.push_back(
        {Severity::warning, "plan",
         fmt::format("Plan \"{}\" has left the config, but {} still on it, with its last limits.", plan,
                     accounts == 1 ? "1 group or queue is" : fmt::format("{} groups or queues are", accounts)),
         fmt::format("Put [{}] back, or give each another plan. `queue limit` lists them.", key_path("plans", plan))});
  }
  return findings;
}

}  // namespace queue
