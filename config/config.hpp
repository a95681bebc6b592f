// The config file, typed and checked. An empty optional is a key that was left out, or "auto".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/by_name.hpp"
#include "core/units.hpp"

namespace queue {

/// Each is empty when not given. The files have absolute paths.
struct TlsConfig {
  std::string ca;
  std::string cert;
  std::string key;
  std::string server_name;  ///< verified in place of the URL's host
  bool operator==(const TlsConfig&) const = default;
};

struct RedisConfig {
  std::string url;  ///< empty: the private store
  std::string name_space = "queue";
  std::string state_dir;  ///< absolute
  Duration lease = 30s;
  std::optional<int> wait_replicas;
  TlsConfig tls;
  bool operator==(const RedisConfig&) const = default;
};

struct PoolConfig {
  std::optional<int> min_workers;  ///< 1 when left out
  std::optional<int> max_workers;
  Duration idle_grace = 15s;
  Duration shutdown_grace = 20s;
  std::optional<Bytes> worker_memory;
  std::optional<std::int64_t> max_jobs;
  std::optional<int> throughput;
  bool operator==(const PoolConfig&) const = default;
};

enum class HostProfile : std::uint8_t { server, desktop };

struct MemoryConfig {
  bool aware = true;
  Bytes headroom = 32_MiB;
  std::optional<Bytes> limit;
  HostProfile profile = HostProfile::server;
  bool operator==(const MemoryConfig&) const = default;
};

struct RetentionConfig {
  Duration succeeded = 1h;
  Bytes max_size = 128_MiB;
  std::optional<Duration> dead;
  bool operator==(const RetentionConfig&) const = default;
};

/// An entry of [queues], [groups] or [plans].
struct Limits {
  std::optional<std::int64_t> concurrency_limit;
  std::optional<std::int64_t> cost_budget;
  std::optional<Rate> rate_limit;
  std::optional<Rate> token_rate;
  std::optional<std::int64_t> max_waiting;  ///< queues only
  std::optional<std::int64_t> weight;       ///< not for queues
  bool operator==(const Limits&) const = default;
};

enum class HandlerMode : std::uint8_t { exec, warm };

enum class Framework : std::uint8_t { sidekiq, celery, laravel };

/// The Redis to which a framework's producers push.
struct SourceConfig {
  std::string url;  ///< empty: the store's server
  std::string prefix;
  TlsConfig tls;
  bool operator==(const SourceConfig&) const = default;
};

/// An entry of [handlers.NAME.jobs].
struct JobClassConfig {
  std::optional<std::string> group;  ///< a template
  std::optional<std::string> concurrency_group;
  std::optional<std::int64_t> cost_units;
  std::optional<std::int64_t> tokens;
  std::optional<Bytes> memory;
  std::optional<Duration> timeout;
  std::optional<std::int64_t> priority;
  bool operator==(const JobClassConfig&) const = default;
};

struct HandlerConfig {
  std::string name;
  std::vector<std::string> command;  ///< argv; a string in the file is already {"/bin/sh", "-c", string}
  HandlerMode mode = HandlerMode::exec;
  int concurrency = 1;
  std::optional<int> throughput;
  ByName<std::string> env;
  std::optional<std::string> concurrency_group;
  std::optional<std::int64_t> concurrency_limit;
  std::int64_t cost_units = 1;
  std::int64_t tokens = 0;
  std::optional<Bytes> memory;
  std::optional<Bytes> memory_limit;
  std::optional<Duration> timeout;
  int max_attempts = 20;
  std::vector<Duration> backoff;       ///< empty: doubling with jitter
  Duration start_timeout = 2min;       ///< for a warm process to begin reading its jobs
  Duration max_put_off = 7 * 24h;      ///< this long after a job's first put-off, each further one is a failure
  std::optional<std::string> on_dead;  ///< the handler that is told of each death
  std::optional<Framework> framework;
  std::vector<std::string> from;  ///< the framework's queues
  SourceConfig source;
  ByName<JobClassConfig> jobs;  ///< a name that ends in * is a prefix
  /// Not a key: where the config's path led when a worker was sent it, so that a new release makes a new handler.
  std::string release;
  bool operator==(const HandlerConfig&) const = default;
};

/// How many items of a fan-out may fail.
struct FailureLimit {
  static constexpr std::int64_t whole_share = 1'000'000;
  std::int64_t amount = 0;  ///< a count, or a share in millionths
  bool is_share = false;
  [[nodiscard]] std::int64_t among(std::int64_t items) const {
    return is_share ? items * amount / whole_share : amount;
  }
  bool operator==(const FailureLimit&) const = default;
};

struct StepConfig {
  std::string name;
  std::optional<std::string> handler;
  std::optional<std::string> for_each;
  std::optional<std::string> start_workflows;
  std::optional<std::string> workflow;
  std::optional<std::string> result;
  ByName<std::string> on;  ///< event to step
  bool end = false;
  std::optional<std::string> queue;
  std::optional<std::string> concurrency_group;
  std::optional<std::int64_t> concurrency_limit;
  std::optional<std::int64_t> cost_units;
  std::optional<std::int64_t> tokens;
  std::optional<FailureLimit> max_failures;
  std::optional<std::string> errors;
  std::optional<std::string> on_error;
  std::optional<Duration> timeout;
  std::optional<std::string> on_timeout;
  std::optional<Duration> sleep;
  std::optional<std::string> compensate;
  bool operator==(const StepConfig&) const = default;
};

struct WorkflowConfig {
  std::string name;
  std::string version;
  std::int64_t max_transitions = 10'000;
  std::int64_t max_for_each_items = 10'000;
  Bytes max_state_bytes = 4_MiB;
  std::optional<std::int64_t> max_cost_units;
  std::int64_t max_started_workflows = 10'000;
  std::optional<std::int64_t> max_running;
  std::optional<Duration> deadline;
  std::optional<std::string> on_failure;
  std::vector<StepConfig> steps;
  bool operator==(const WorkflowConfig&) const = default;
};

struct ScheduleConfig {
  std::optional<std::string> cron;
  std::optional<Duration> every;
  std::optional<std::string> timezone;
  std::optional<std::string> handler;
  std::optional<std::string> workflow;
  std::optional<std::string> payload;  ///< JSON
  std::optional<std::string> text;     ///< a payload that is not JSON
  bool overlap = false;
  ByName<std::string> push_options;  ///< every other key, with its value as written
  bool operator==(const ScheduleConfig&) const = default;
};

struct Config {
  std::string path;    ///< absolute, with symlinks left as they are; empty when there is no file
  std::string folder;  ///< where relative paths start and handlers run
  std::string text;    ///< as read; workers parse this, so that they cannot see a different file
  bool has_default_state_dir = false;
  RedisConfig redis;
  PoolConfig pool;
  MemoryConfig memory;
  RetentionConfig retention;
  ByName<Limits> queues;
  ByName<Limits> groups;  ///< a name that ends in * is a prefix
  ByName<Limits> plans;
  ByName<HandlerConfig> handlers;
  ByName<WorkflowConfig> workflows;
  ByName<ScheduleConfig> schedules;
  std::vector<std::string> warnings;  ///< as `file:line:column: warning: message`; the config works all the same
};

}  // namespace queue
