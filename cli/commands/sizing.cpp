#include "admission/sizing.hpp"

#include <fmt/core.h>

#include "admission/measured_sizing.hpp"
#include "cli/commands/commands.hpp"
#include "cli/input/probe_root.hpp"
#include "cli/output/table.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "jobs/status.hpp"

namespace queue {
namespace {

/// A supervisor has one connection for its calls, one to listen on and one for workflows, and each worker has one.
int redis_connections(int workers) { return workers + 3; }

struct StoreSurvey {
  FleetStatus status;
  std::int64_t max_clients = 0;    ///< 0 if Redis does not tell
  std::int64_t other_clients = 0;  ///< all but the fleet's workers
};

/// The sizes can be worked out without the store, only less well.
StoreSurvey survey_if_reachable(const Config& config) {
  if (config.path.empty() && config.redis.url.empty()) return {};
  try {
    CommandSession session(config);
    StoreSurvey survey{fleet_status(session.client)};
    bool is_counted = false;
    session.client.link().count_clients([&](const FactsReply& reply) {
      survey.max_clients = reply.facts.max_clients;
      survey.other_clients = reply.facts.clients - 1;
      is_counted = true;
    });
    session.client.loop().run_until([&] { return is_counted; });
    for (const auto& each : survey.status.supervisors) survey.other_clients -= std::ssize(each.workers);
    survey.other_clients = std::max<std::int64_t>(survey.other_clients, redis_connections(0));
    return survey;
  } catch (const StoreError& error) {
    tell(fmt::format("measurements and supervisors are left out: {}", error.what()), "note: ");
    return {};
  }
}

std::string_view min_workers_constraint(const SizingInput& input) {
  if (input.by_connections && input.by_connections < input.pool.min_workers) return "connections";
  return input.pool.min_workers ? "manual" : "floor";
}

std::string_view spike_guard(const SupervisorReport& supervisor) {
  if (!supervisor.memory_available) return "not watched";
  return supervisor.memory_throttles ? "slowed by the kernel" : "watched";
}

std::string sizing_json(const SizingInput& input, const PoolSize& size, const StoreSurvey& store) {
  const FleetStatus& status = store.status;
  const auto figure = [](const Json& value, std::string_view constraint) {
    return JsonObject().add("value", value).add("constraint", constraint);
  };
  JsonArray supervisors;
  for (const auto& each : status.supervisors) {
    JsonObject json;
    json.add("host", each.host).add("pid", each.pid).add("workers", each.workers.size());
    json.add("min_workers", each.min_workers).add("max_workers", each.max_workers).add("constraint", each.sizing);
    json.add("memory_throttles", each.memory_throttles).add("largest_job_bytes", each.largest_job);
    supervisors.add(json.add("redis_connections", redis_connections(each.max_workers)));
  }
  return JsonObject()
      .add("min_workers", figure(size.min_workers, min_workers_constraint(input)))
      .add("max_workers", figure(size.max_workers, name_of(size.constraint)))
      .add("redis_connections", figure(redis_connections(size.max_workers), name_of(size.constraint)))
      .add("cpu", JsonObject()
                      .add("workers", size.by_cpu)
                      .add("cpus", input.cpus)
                      .add("wait_to_service", size.wait_to_service)
                      .add("basis", name_of(size.wait_to_service_basis)))
      .add("ram", JsonObject()
                      .add("workers", size.by_ram)
                      .add("share_bytes", size.memory_share)
                      .add("worker_memory_bytes", size.worker_memory)
                      .add("basis", name_of(size.worker_memory_basis)))
      .add("connections", JsonObject()
                              .add("workers", input.by_connections)
                              .add("max_clients", store.max_clients > 0 ? Json(store.max_clients) : nullptr))
      .add("supervisors", supervisors)
      .line();
}

std::string sizing_text(const SizingInput& input, const PoolSize& size, const StoreSurvey& store) {
  const FleetStatus& status = store.status;
  Table here{"ON THIS HOST", "VALUE", "CONSTRAINT", "FROM"};
  here.add({"min_workers", size.min_workers, min_workers_constraint(input)});
  here.add({"max_workers", size.max_workers, name_of(size.constraint)});
  here.add({"  by cpu", size.by_cpu, "",
            fmt::format("{:g} CPUs; a job waits {:.3g} times its CPU time ({})", input.cpus, size.wait_to_service,
                        name_of(size.wait_to_service_basis))});
  if (size.by_ram) {
    here.add({"  by ram", *size.by_ram, "",
              fmt::format("a share of {}; {} a worker ({})", format_size(*size.memory_share),
                          format_size(size.worker_memory), name_of(size.worker_memory_basis))});
  } else {
    here.add({"  by ram", "-", "", "the memory is unknown"});
  }
  if (input.by_connections) {
    here.add({"  by connections", *input.by_connections, "",
              fmt::format("maxclients is {}; a tenth stays free, and {} are not workers'", store.max_clients,
                          store.other_clients)});
  }
  here.add({"Redis connections", redis_connections(size.max_workers), "", "one a worker and three for the supervisor"});

  Table running{"SUPERVISOR", "WORKERS", "MIN", "MAX", "CONSTRAINT", "CONNECTIONS", "LARGEST JOB", "SPIKES"};
  for (const auto& each : status.supervisors) {
    running.add({supervisor_name(each), each.workers.size(), each.min_workers, each.max_workers, each.sizing,
                 redis_connections(each.max_workers), each.largest_job ? format_size(*each.largest_job) : "",
                 spike_guard(each)});
  }
  return here.text() + (status.supervisors.empty() ? "" : "\n") + running.text();
}

ExitStatus run_sizing(const Arguments& arguments) {
  const auto config = selected_config(arguments);
  const Probe probe(probe_root(arguments));
  const auto store = survey_if_reachable(config);
  ByName<Profile> profiles;
  for (const auto& handler : store.status.handlers) profiles.emplace(handler.name, handler.profile);
  auto input = with_measurements({probe.cpus(), probe.memory(), config.memory, config.pool}, config, profiles);
  if (store.max_clients > 0) input.by_connections = workers_by_connections(store.max_clients, store.other_clients);
  const auto size = size_pool(input);
  print(arguments.json() ? sizing_json(input, size, store) : sizing_text(input, size, store));
  return ExitStatus::done;
}

}  // namespace

Command sizing_command() {
  return {.name = "sizing",
          .summary = "Show how many workers this config gives on this host, and why",
          .flags = {root_flag},
          .examples = {"queue sizing", "queue sizing --json"},
          .run = run_sizing};
}

}  // namespace queue
