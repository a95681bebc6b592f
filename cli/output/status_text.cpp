#include "cli/output/status_text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/output/job_cells.hpp"
#include "cli/output/table.hpp"
#include "core/text.hpp"
#include "jobs/job_view.hpp"

namespace queue {
namespace {

std::string totals_line(const FleetStatus& status) {
  std::vector<std::string> totals;
  for (const auto state : job_states) {
    const auto count = status.jobs.find(state)->second;
    totals.push_back(painted(count > 0 ? tone_of_state(state) : Tone::faint, fmt::format("{} {}", count, state)));
  }
  return fmt::format("{}\n", fmt::join(totals, ", "));
}

TableCell rate_cell(const std::optional<RateUse>& use) {
  if (!use) return "";
  auto cell = bar(use->used, use->max);
  cell.text += " in " + format_duration(use->window);
  return cell;
}

TableCell pause_cell(const AccountStatus& account) {
  if (!account.paused) return "";
  return {account.resumes_in_ms ? "for " + format_duration(*account.resumes_in_ms * 1ms) : "yes", Tone::warning};
}

/// With several sources, each is followed by the keys that it gives.
std::string sources_text(const AccountStatus& account) {
  ByName<std::vector<std::string_view>> keys;
  for (const auto& [key, source] : account.sources) keys[source].push_back(key);
  if (keys.size() == 1) return keys.begin()->first;
  std::vector<std::string> parts;
  for (const auto& [source, its_keys] : keys)
    parts.push_back(fmt::format("{} ({})", source, fmt::join(its_keys, ", ")));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string queues_text(const std::vector<QueueStatus>& queues) {
  Table table{"QUEUE",  "WAITING", "CLAIMABLE", "DELAYED", "RUNNING", "COST",
              "STARTS", "TOKENS",  "BACKLOG",   "PAUSED",  "PLAN",    "LIMITS FROM"};
  for (const auto& queue : queues) {
    table.add({queue.name, queue.waiting, queue.claimable, queue.delayed, bar(queue.running, queue.concurrency_limit),
               bar(queue.cost_units, queue.cost_budget), rate_cell(queue.rate_limit), rate_cell(queue.token_rate),
               queue.max_waiting ? bar(queue.waiting + queue.delayed, queue.max_waiting) : "", pause_cell(queue),
               queue.plan.value_or(""), sources_text(queue)});
  }
  return table.text();
}

std::string groups_text(const std::vector<AccountStatus>& groups) {
  Table table{"GROUP", "WAITING", "RUNNING", "COST", "STARTS", "TOKENS", "PAUSED", "PLAN", "WEIGHT", "LIMITS FROM"};
  for (const auto& group : groups) {
    table.add({group.name, group.waiting, bar(group.running, group.concurrency_limit),
               bar(group.cost_units, group.cost_budget), rate_cell(group.rate_limit), rate_cell(group.token_rate),
               pause_cell(group), group.plan.value_or(""), group.weight ? TableCell(*group.weight) : "",
               sources_text(group)});
  }
  return table.text();
}

std::string handlers_text(const std::vector<HandlerStatus>& handlers) {
  Table table{"HANDLER",  "WAITING",  "RUNNING", "USUAL MEMORY", "PEAK MEMORY",
              "DURATION", "CPU TIME", "CORES",   "PAUSED"};
  for (const auto& handler : handlers) {
    const auto& profile = handler.profile;
    const auto timed = [&](double seconds) {
      return profile.jobs > 0 ? format_duration(std::chrono::round<Duration>(seconds * 1s)) : "";
    };
    table.add({handler.name, handler.waiting, bar(handler.running, handler.concurrency_limit),
               profile.usual() ? format_size(*profile.usual()) : "", profile.peak() ? format_size(*profile.peak()) : "",
               timed(profile.duration_s), timed(profile.cpu_s),
               profile.jobs > 0 ? fmt::format("{:.2f}", profile.cpu_share) : "", pause_cell(handler)});
  }
  return table.text();
}

std::string memory_text(const SupervisorReport& supervisor) {
  if (!supervisor.memory_available || !supervisor.memory_limit) return "";
  return fmt::format("{} of {}", format_size(*supervisor.memory_available), format_size(*supervisor.memory_limit));
}

std::string memory_events_text(const SupervisorReport& supervisor) {
  std::vector<std::string> events;
  for (const auto& [reason, count] : supervisor.memory_events) {
    if (count > 0) events.push_back(fmt::format("{} {}", count, reason));
  }
  return fmt::format("{}", fmt::join(events, ", "));
}

std::string supervisors_text(const std::vector<SupervisorStatus>& supervisors) {
  if (supervisors.empty()) return "No supervisor is running; start one with `queue work`.\n";
  Table table{"SUPERVISOR", "WORKERS",     "RANGE",         "CONSTRAINT", "RUNNING",
              "QUEUES",     "FREE MEMORY", "MEMORY EVENTS", "NOTE"};
  for (const auto& each : supervisors) {
    int running = 0;
    for (const auto& worker : each.workers) running += worker.running;
    table.add({supervisor_name(each),
               each.workers.size(),
               fmt::format("{} to {}", each.min_workers, each.max_workers),
               each.constraint,
               running,
               fmt::format("{}", fmt::join(each.queues, ",")),
               memory_text(each),
               memory_events_text(each),
               {each.draining ? "shutting down" : "", Tone::warning}});
    for (const auto& worker : each.workers) {
      table.add({{fmt::format("  worker {}", worker.pid), Tone::faint},
                 "",
                 "",
                 "",
                 worker.running,
                 "",
                 "",
                 "",
                 {worker.running > 0 ? worker.handler : "idle", Tone::faint}});
    }
  }
  return table.text();
}

std::string warnings_text(const FleetStatus& status) {
  std::string text;
  const auto warn = [&](std::string_view warning) { text += painted(Tone::warning, printable(warning)) + '\n'; };
  if (status.supervisors_disagree)
    warn("The supervisors' configs disagree; a job starts only if all of them admit it.");
  for (const auto& supervisor : status.supervisors) {
    std::int64_t oom_kills = 0;
    for (const auto& [reason, count] : supervisor.memory_events)
      oom_kills += reason.starts_with("oom_killed") ? count : 0;
    if (oom_kills > 0)
      warn(fmt::format("The kernel's OOM killer has ended {} of the processes of {}.", oom_kills,
                       supervisor_name(supervisor)));
    for (const auto& [handler, blocked] : supervisor.blocked) {
      // A pool whose CPUs are in use holds back every handler that computes, which matters only if it has jobs.
      const auto account = std::ranges::find(status.handlers, handler, &HandlerStatus::name);
      if (blocked.reason == WaitReason::cpu && (account == status.handlers.end() || account->waiting == 0)) continue;
      const std::string name = supervisor_name(supervisor);
      warn(blocked.reason == WaitReason::handler_failing
               ? fmt::format("{} cannot start {} ({}): {}", name, handler, name_of(blocked.reason), blocked.message)
               : fmt::format("{} holds back {}: {}", name, handler, blocked.message));
    }
  }
  return text;
}

std::string size_holds_text(const std::vector<WaitingJobs>& waiting) {
  std::string text;
  for (const WaitingJobs& each : waiting) {
    if (each.why.size_hold == SizeHold::none) continue;
    const std::string line = fmt::format("{} of {} in queue {}, such as {}, {}", counted(each.jobs, "job"),
                                         each.handler, each.queue, each.why.id, each.why.message);
    text += painted(Tone::warning, printable(line)) + '\n';
  }
  return text;
}

}  // namespace

std::string status_text(const FleetStatus& status, const std::vector<WaitingJobs>& waiting) {
  auto text = totals_line(status);
  for (const auto& section :
       {warnings_text(status) + size_holds_text(waiting), queues_text(status.queues), groups_text(status.groups),
        handlers_text(status.handlers), supervisors_text(status.supervisors)}) {
    if (!section.empty()) text += '\n' + section;
  }
  return text;
}

}  // namespace queue
