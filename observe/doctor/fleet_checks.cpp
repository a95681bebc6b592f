#include <algorithm>

#include <fmt/format.h>

#include "config/diagnostics.hpp"
#include "core/text.hpp"
#include "observe/doctor/diagnosis.hpp"

namespace queue {
namespace {

Finding check_supervisors(const FleetStatus& status) {
  const std::size_t count = status.supervisors.size();
  if (status.supervisors_disagree) {
    return {Severity::warning, "supervisors",
            "The supervisors disagree about limits, retention or a handler; the strictest of them decides.",
            "Give them all the same config, and send each a HUP."};
  }
  if (count > 0) {
    return {Severity::ok, "supervisors",
            count == 1 ? "One supervisor is running." : fmt::format("{} supervisors are running, and agree.", count)};
  }
  const auto waiting = status.jobs.at("waiting");
  return {waiting > 0 ? Severity::problem : Severity::note, "supervisors",
          waiting > 0 ? fmt::format("No supervisor is running, with {} waiting.", counted(waiting, "job"))
                      : "No supervisor is running.",
          "Start one with `queue work`."};
}

std::optional<Finding> check_waiting(const WaitingJobs& waiting, bool has_supervisors) {
  const auto found = [&](Severity severity, std::string_view topic, std::string advice) {
    return Finding{severity, topic,
                   fmt::format(R"({} of handler "{}" in queue "{}" cannot start: {}.)", counted(waiting.jobs, "job"),
                               waiting.handler, waiting.queue, waiting.why.message),
                   std::move(advice)};
  };
  const auto& reason = waiting.why.reason;
  if (reason == WaitReason::no_worker && has_supervisors) {
    return found(Severity::problem, name_of(*reason),
                 fmt::format("Run a supervisor that has [{}] and whose --queue takes that queue, or cancel the jobs.",
                             key_path("handlers", waiting.handler)));
  }
  if (reason == WaitReason::paused) return found(Severity::note, name_of(*reason), "");
  if (reason == WaitReason::time) return found(Severity::warning, name_of(*reason), "Raise --max-time.");
  if (waiting.why.size_hold == SizeHold::too_large) {
    return found(
        Severity::problem, "never_admitted",
        "Give a pool more memory (memory.limit, pool.worker_memory or its container's limit), or cancel the jobs.");
  }
  if (waiting.setting.empty() || waiting.max >= std::max<std::int64_t>(waiting.needs, 1)) return std::nullopt;
  return found(waiting.max == 0 ? Severity::warning : Severity::problem, "never_admitted",
               fmt::format("Raise {} to at least {}, or cancel the jobs.", waiting.setting,
                           std::max<std::int64_t>(waiting.needs, 1)));
}

/// One finding for each handler that some pool cannot start. The first such pool gives the cause.
void check_failing_handlers(const FleetView& fleet, Findings& findings) {
  ByName<std::vector<const SupervisorReport*>> pools_by_handler;
  for (const SupervisorReport& pool : fleet.status.supervisors) {
    for (const auto& [handler, blocked] : pool.blocked) {
      if (blocked.reason == WaitReason::handler_failing) pools_by_handler[handler].push_back(&pool);
    }
  }
  for (const auto& [handler, pools] : pools_by_handler) {
    std::int64_t stuck = 0;
    for (const WaitingJobs& waiting : fleet.waiting) {
      if (waiting.handler == handler && waiting.why.reason == WaitReason::handler_failing) stuck += waiting.jobs;
    }
    std::vector<std::string> names;
    for (const SupervisorReport* pool : pools) names.push_back(supervisor_name(*pool));
    const bool is_everywhere = pools.size() == fleet.status.supervisors.size();
    findings.push_back(
        {stuck > 0 || is_everywhere ? Severity::problem : Severity::warning, name_of(WaitReason::handler_failing),
         fmt::format("Handler \"{}\" cannot start on {}{}. The cause: {}", handler, fmt::join(names, ", "),
                     stuck > 0 ? fmt::format(", with {} waiting", counted(stuck, "job")) : "",
                     pools.front()->blocked.at(handler).message),
         fmt::format("Repair its program there, or correct [{}] and send a HUP. The pool tries it again by itself, "
                     "and no job loses an attempt.",
                     key_path("handlers", handler))});
  }
}

Finding check_stuck_orders(const StuckOrders& stuck) {
  std::vector<std::string> keys;
  for (const StuckOrder& each : stuck.worst) {
    keys.push_back(fmt::format("\"{}\" by job {}, with {} behind it", each.key, each.job, counted(each.behind, "job")));
  }
  return {stuck.worst.at(0).behind > 0 ? Severity::problem : Severity::warning, name_of(WaitReason::order),
          fmt::format("A dead job holds {}{} {}.",
                      stuck.count == 1 ? "an order key" : fmt::format("each of {} order keys", stuck.count),
                      stuck.count > std::ssize(keys) ? ", among them" : ":", fmt::join(keys, "; ")),
          "`queue retry ID` runs it again, and `queue cancel ID` lets the jobs behind it go on without it."};
}

}  // namespace

Findings check_fleet(const FleetView& fleet) {
  Findings findings{check_supervisors(fleet.status)};
  check_failing_handlers(fleet, findings);
  for (const WaitingJobs& waiting : fleet.waiting) {
    if (const auto finding = check_waiting(waiting, !fleet.status.supervisors.empty())) findings.push_back(*finding);
  }
  if (fleet.stuck_orders.count > 0) findings.push_back(check_stuck_orders(fleet.stuck_orders));
  if (const auto dead = fleet.status.jobs.at("dead"); dead > 0) {
    findings.push_back({Severity::note, "dead_jobs", fmt::format("The store keeps {} that died.", counted(dead, "job")),
                        "`queue jobs --state dead` has the errors; `queue retry --all` tries again."});
  }
  return findings;
}

}  // namespace queue
