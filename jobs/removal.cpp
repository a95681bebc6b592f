#include "jobs/removal.hpp"

namespace queue {
namespace {

/// Each round takes what the group's handlers, or its application, pushed during the one before.
constexpr int max_removal_rounds = 6;
constexpr Duration wait_for_processes = 15s;
constexpr Duration between_looks_at_processes = 50ms;

/// Does a phase of jobs/lua/removal.lua, and returns its counts.
ByName<std::int64_t> do_phase(Client& client, const std::string& group, const std::string& phase, bool dry_run) {
  ByName<std::int64_t> counts;
  std::string cursor;
  do {
    const Parts reply = dry_run ? client.call("rehearse_removal", {group, phase, cursor})
                                : client.call_once("remove_group", {group, phase, cursor});
    cursor = reply.at(0);
    for (const auto& [name, count] : decode_json<ByName<std::int64_t>>(reply.at(1))) counts[name] += count;
  } while (!cursor.empty());
  return counts;
}

}  // namespace

Removal remove_group(Client& client, const std::string& group, const BulkOptions& options) {
  const auto phase = [&](const std::string& name) { return do_phase(client, group, name, options.dry_run); };
  auto unplugged = phase("unplug");
  Removal removal{.schedules = unplugged["schedules"], .configured_schedules = unplugged["configured_schedules"]};
  const BulkOptions each_round{options.dry_run, [&](std::int64_t done) {
                                 if (options.progress) options.progress(removal.jobs + done);
                               }};
  const Instant deadline = Clock::now() + wait_for_processes;
  for (int round = 0; round < max_removal_rounds; ++round) {
    const std::int64_t runs = phase("stop")["runs"];
    const std::int64_t jobs = act_on_jobs(client, JobAction::purge, {.group = group}, each_round).done;
    removal.jobs += jobs;
    if (round == 0) removal.runs = runs;
    if (options.dry_run) return removal;
    phase("erase");
    while ((removal.stopping = phase("watch")["stopping"]) > 0 && Clock::now() < deadline)
      client.rest(between_looks_at_processes);
    removal.keeps_coming = runs + jobs > 0;
    if (!removal.keeps_coming) break;
  }
  removal.is_provider = phase("forget").contains("is_provider");
  return removal;
}

}  // namespace queue
