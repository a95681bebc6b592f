#include <fmt/core.h>

#include "core/text.hpp"
#include "observe/doctor/setup_checks.hpp"

namespace queue {
namespace {

constexpr Duration slow_round_trip = 5ms;

bool is_nearly_all(std::int64_t used, std::int64_t max) { return max > 0 && used * 10 >= max * 9; }

Finding check_persistence(const ServerFacts& server) {
  const auto found = [](Severity severity, const char* message, const char* advice = "") {
    return Finding{severity, "persistence", message, advice};
  };
  if (server.last_write_failed)
    return found(Severity::problem, "The store's last write to disk failed.", "Check its disk space and its log.");
  if (!server.append_only) {
    return found(
        Severity::warning,
        server.takes_snapshots == false
            ? "The store keeps nothing on disk: if it restarts, every job is lost."
            : "The store has no append-only file: if it crashes, the jobs since its last snapshot are lost.",
        "Give it `CONFIG SET appendonly yes`, and then put `appendonly yes` in redis.conf. A restart with only "
        "the second would start it empty.");
  }
  if (server.append_fsync == "no") {
    return found(Severity::warning, "The store never syncs its file: a power cut can lose half a minute of jobs.",
                 "Set `appendfsync everysec` in redis.conf, or `always` to lose none.");
  }
  return found(Severity::ok, server.append_fsync == "always"     ? "Every push is on disk before it is acknowledged."
                             : server.append_fsync == "everysec" ? "Pushes reach the disk within about a second."
                                                                 : "The store keeps an append-only file.");
}

Finding check_round_trip(const ServerFacts& server) {
  const std::string message = fmt::format("A round trip to the store takes {}.", format_duration(server.round_trip));
  if (server.round_trip < slow_round_trip) return {Severity::ok, "latency", message};
  return {Severity::warning, "latency", message + " Every claim and every push waits that long.",
          "Run supervisors nearer to the store, or look in its SLOWLOG for what keeps it busy."};
}

Finding check_evictions(const ServerFacts& server) {
  const std::string evicted = fmt::format("The store has evicted {}", counted(server.evicted_keys, "key"));
  const std::string reset = " CONFIG RESETSTAT clears the count.";
  if (server.eviction_policy.starts_with("volatile-")) {
    return {Severity::warning, "evictions",
            fmt::format("{}. Its policy, {}, spares jobs, but an earlier one may not have.", evicted,
                        server.eviction_policy),
            "A cache that shares the store competes with jobs for memory; give one of them its own." + reset};
  }
  return {Severity::warning, "evictions", evicted + ", so jobs may have been lost.",
          "See that maxmemory-policy is noeviction, and stays so after a restart." + reset};
}

}  // namespace

Findings check_server(const std::optional<ServerFacts>& facts, const RedisConfig& redis) {
  if (!facts) {
    return {{Severity::warning, "store",
             "The store refuses INFO, so its eviction policy, persistence and replicas go unchecked.",
             "Allow this user the INFO command."}};
  }
  const ServerFacts& server = *facts;
  Findings findings{{Severity::ok, "store", fmt::format("{}, {}.", product_and_version(server), server.mode)},
                    check_persistence(server),
                    check_round_trip(server)};
  if (server.max_memory && is_nearly_all(server.used_memory.count, server.max_memory->count)) {
    findings.push_back(
        {server.used_memory >= *server.max_memory ? Severity::problem : Severity::warning, "store_memory",
         fmt::format("The store uses {} of {}, and refuses pushes when it is full.", format_size(server.used_memory),
                     format_size(*server.max_memory)),
         "Raise maxmemory, let the backlog drain, or purge jobs; `queue status` counts them. The records of "
         "succeeded, failed and cancelled jobs give way by themselves."});
  }
  if (server.evicted_keys > 0) findings.push_back(check_evictions(server));
  if (is_nearly_all(server.clients, server.max_clients)) {
    findings.push_back({Severity::warning, "connections",
                        fmt::format("The store has {} of its {} connections, and each new worker needs one.",
                                    server.clients, server.max_clients),
                        "Raise maxclients in redis.conf; `queue sizing` says how many a pool needs."});
  }
  if (redis.wait_replicas && server.replicas < *redis.wait_replicas) {
    findings.push_back({Severity::problem, "replicas",
                        fmt::format("Pushes fail: they wait for {} replicas, and the store has {}.",
                                    *redis.wait_replicas, server.replicas),
                        "Bring the replicas back, or lower redis.wait_replicas."});
  }
  return findings;
}

}  // namespace queue
