#include "worker/handler_launch.hpp"

#include <fmt/core.h>

#include "process/tree.hpp"
#include "redis/embedded/store_address.hpp"

namespace queue {

Launch launch_for(const HandlerConfig& handler, const Config& config) {
  auto variables = own_environment();
  // With $QUEUE_CONFIG, these make `queue` in a handler reach the same store.
  const RedisConfig& redis = config.redis;
  variables["QUEUE_REDIS_URL"] = redis.url.empty() ? private_store_url(redis.state_dir) : redis.url;
  variables["QUEUE_NAMESPACE"] = redis.name_space;
  // Python buffers what it prints to a pipe, so a warm handler's prints would not reach the log.
  variables["PYTHONUNBUFFERED"] = "1";
  for (const auto& [name, value] : handler.env) variables[name] = value;
  // These are set for each job, and one left over from a supervisor that is itself a job's child would mislead.
  for (const char* name :
       {"JOB_ID", "ATTEMPT", "MAX_ATTEMPTS", "NAME", "HANDLER", "GROUP", "RUN", "STEP", "SCHEDULE", "SCHEDULED_AT"}) {
    variables.erase(fmt::format("QUEUE_{}", name));
  }
  for (const char* name : {"QUEUE_PROGRESS", "TRACEPARENT"}) variables.erase(name);
  variables.erase(std::string(lineage_variable));
  // The folder keeps its links, so each process starts in the release that is current by then.
  variables["PWD"] = config.folder;
  return {.arguments = handler.command, .environment = environment_lines(variables), .folder = config.folder};
}

}  // namespace queue
