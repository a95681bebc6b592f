#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "config/diagnostics.hpp"
#include "core/text.hpp"
#include "observe/doctor/diagnosis.hpp"

namespace queue {
namespace {

/// Dead jobs are a risk from this share of maxmemory on, or where there is none from this size; as in the alert rules.
constexpr std::int64_t dead_share_divisor = 4;
constexpr Bytes much_dead = 1024_MiB;

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char each) {
    return std::isalnum(static_cast<unsigned char>(each)) != 0 ||
           std::string_view("_-.:/@").find(each) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  return fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')"));
}

std::string selectors_for(const WaitingJobs& waiting) {
  return fmt::format("--state waiting --handler {} --queue {}", shell_word(waiting.handler), shell_word(waiting.queue));
}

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
                 fmt::format("Run a supervisor that has [{}] and whose --queue takes that queue, or drop the jobs with "
                             "`queue cancel --all {}`.",
                             key_path("handlers", waiting.handler), selectors_for(waiting)));
  }
  if (reason == WaitReason::paused) return found(Severity::note, name_of(*reason), "");
  if (reason == WaitReason::time) return found(Severity::warning, name_of(*reason), "Raise --max-time.");
  if (waiting.why.size_hold == SizeHold::too_large) {
    return found(
        Severity::problem, "never_admitted",
        "Give a pool more memory (memory.limit, pool.worker_memory or its container's limit), or cancel the jobs.");
  }
  if (waiting.setting.empty() || waiting.max >= std::max<std::int64_t>(waiting.needs, 1)) return std::nullopt;
  if (waiting.window > 0s && waiting.max > 0) {
    return found(Severity::problem, "never_admitted",
                 fmt::format("Cancel the jobs and push smaller ones, unless the provider grants {}/{}.", waiting.needs,
                             format_duration(waiting.window)));
  }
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

Finding check_dead_jobs(const FleetView& fleet) {
  const FleetStatus& status = fleet.status;
  const std::int64_t dead = status.jobs.at("dead");
  const bool is_much =
      status.dead_bytes > (status.max_memory ? Bytes{status.max_memory->count / dead_share_divisor} : much_dead);
  std::string message =
      fmt::format("The store keeps {} that died, in {}{}.", counted(dead, "job"), format_size(status.dead_bytes),
                  status.max_memory ? " of its " + format_size(*status.max_memory) : "");
  if (status.dead_steps > 0) {
    message += fmt::format(" {} of workflow steps, which only their runs can retry.",
                           status.dead_steps == dead ? "All are" : fmt::format("That includes {}", status.dead_steps));
  }
  std::string advice = "`queue jobs --state dead --by error` has the causes. ";
  if (dead > status.dead_steps) {
    advice +=
        "`queue retry --all` tries the jobs again, except any that has expired, is superseded by a later debounced "
        "push, or shares its unique key with an unfinished job. ";
  }
  const auto failed_runs = fleet.runs.runs.find("failed");
  if (status.dead_steps > 0 && failed_runs != fleet.runs.runs.end() && failed_runs->second > 0)
    advice += "`queue workflow retry --status failed` resumes the failed runs. ";
  advice += "`queue purge --state dead --yes` frees their memory, and retention.dead bounds their age.";
  return {is_much ? Severity::warning : Severity::note, "dead_jobs", message, advice};
}

}  // namespace

Findings check_fleet(const FleetView& fleet) {
  Findings findings{check_supervisors(fleet.status)};
  check_failing_handlers(fleet, findings);
  for (const WaitingJobs& waiting : fleet.waiting) {
    if (const auto finding = check_waiting(waiting, !fleet.status.supervisors.empty())) findings.push_back(*finding);
  }
  if (fleet.stuck_orders.count > 0) findings.push_back(check_stuck_orders(fleet.stuck_orders));
  if (fleet.status.jobs.at("dead") > 0) findings.push_back(check_dead_jobs(fleet));
  return findings;
}

}  // namespace queue
