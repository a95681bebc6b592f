// Every key of the config file, once. Reading, suggesting and comparing all go by these lists.
#pragma once

#include "config/config.hpp"
#include "config/rules.hpp"
#include "core/input_limits.hpp"

namespace queue::keys {

// `Table::each(key)` calls `key(name, member, rule)` for each of the table's keys.

inline constexpr rule::Whole<std::int64_t> amount{0, max_amount};
inline constexpr rule::Whole<std::int64_t> budget{0, max_budget};
inline constexpr rule::WholeOrAuto count_or_auto{1, max_count};
inline constexpr rule::DurationFrom any_duration{0s};
inline constexpr rule::DurationFrom some_duration{1ms};
inline constexpr rule::SizeFrom any_size{Bytes{0}};

/// The rule of a key that holds a table, and of one that holds a list of them.
template <class Table>
struct Nested {};
template <class Table>
struct ListOf {};

/// The rule of a table of tables, each under a name of the user's; `what` is such as "handler".
template <class Table>
struct Named {
  std::string_view what;
};

struct Tls {
  using Value = TlsConfig;
  static constexpr std::string_view place = "[redis.tls]";
  static void each(auto key) {
    key("ca", &Value::ca, rule::path);
    key("cert", &Value::cert, rule::path);
    key("key", &Value::key, rule::path);
    key("server_name", &Value::server_name, rule::server_name);
  }
};

struct Redis {
  using Value = RedisConfig;
  static constexpr std::string_view place = "[redis]";
  static void each(auto key) {
    key("url", &Value::url, rule::redis_url);
    key("namespace", &Value::name_space, rule::name_space);
    key("state_dir", &Value::state_dir, rule::path);
    key("lease", &Value::lease, rule::DurationFrom{1s});
    key("wait_replicas", &Value::wait_replicas, rule::WholeOrAuto{0, 1000});
    key("tls", &Value::tls, Nested<Tls>{});
  }
};

struct Pool {
  using Value = PoolConfig;
  static constexpr std::string_view place = "[pool]";
  static void each(auto key) {
    key("min_workers", &Value::min_workers, rule::Whole<int>{0, max_count});
    key("max_workers", &Value::max_workers, count_or_auto);
    key("idle_grace", &Value::idle_grace, any_duration);
    key("shutdown_grace", &Value::shutdown_grace, any_duration);
    key("worker_memory", &Value::worker_memory, rule::memory_size);
    key("max_jobs", &Value::max_jobs, rule::Whole<std::int64_t>{1, max_budget});
    key("throughput", &Value::throughput, count_or_auto);
  }
};

struct Memory {
  using Value = MemoryConfig;
  static constexpr std::string_view place = "[memory]";
  static void each(auto key) {
    key("aware", &Value::aware, rule::boolean);
    key("headroom", &Value::headroom, any_size);
    key("limit", &Value::limit, rule::memory_size);
    key("profile", &Value::profile, rule::profile);
  }
};

struct Retention {
  using Value = RetentionConfig;
  static constexpr std::string_view place = "[retention]";
  static void each(auto key) {
    key("succeeded", &Value::succeeded, any_duration);
    key("max_size", &Value::max_size, any_size);
    key("dead", &Value::dead, some_duration);
  }
};

/// What queues and groups have in common.
struct Account {
  using Value = Limits;
  static void each(auto key) {
    key("concurrency_limit", &Value::concurrency_limit, amount);
    key("cost_budget", &Value::cost_budget, budget);
    key("rate_limit", &Value::rate_limit, rule::rate);
    key("token_rate", &Value::token_rate, rule::rate);
  }
};

struct Group {
  using Value = Limits;
  static constexpr std::string_view place = "[groups.NAME]";
  static void each(auto key) {
    Account::each(key);
    key("weight", &Value::weight, rule::Whole<std::int64_t>{1, max_count});
  }
};

struct Plan : Group {
  static constexpr std::string_view place = "[plans.NAME]";
};

struct Queue {
  using Value = Limits;
  static constexpr std::string_view place = "[queues.NAME]";
  static void each(auto key) {
    Account::each(key);
    key("max_waiting", &Value::max_waiting, budget);
  }
};

struct Source {
  using Value = SourceConfig;
  static constexpr std::string_view place = "[handlers.NAME.source]";
  static void each(auto key) {
    key("url", &Value::url, rule::redis_url);
    key("prefix", &Value::prefix, rule::text);
    key("tls", &Value::tls, Nested<Tls>{});
  }
};

struct JobClass {
  using Value = JobClassConfig;
  static constexpr std::string_view place = "[handlers.NAME.jobs.NAME]";
  static void each(auto key) {
    key("group", &Value::group, rule::name);
    key("concurrency_group", &Value::concurrency_group, rule::name);
    key("cost_units", &Value::cost_units, amount);
    key("tokens", &Value::tokens, amount);
    key("memory", &Value::memory, rule::memory_size);
    key("timeout", &Value::timeout, some_duration);
    key("priority", &Value::priority, rule::Whole<std::int64_t>{-max_priority, max_priority});
  }
};

struct Handler {
  using Value = HandlerConfig;
  static constexpr std::string_view place = "[handlers.NAME]";
  static void each(auto key) {
    key("command", &Value::command, rule::command);
    key("mode", &Value::mode, rule::mode);
    key("concurrency", &Value::concurrency, rule::Whole<int>{1, max_count});
    key("throughput", &Value::throughput, count_or_auto);
    key("env", &Value::env, rule::environment);
    key("concurrency_group", &Value::concurrency_group, rule::name);
    key("concurrency_limit", &Value::concurrency_limit, amount);
    key("cost_units", &Value::cost_units, amount);
    key("tokens", &Value::tokens, amount);
    key("memory", &Value::memory, rule::memory_size);
    key("memory_limit", &Value::memory_limit, rule::memory_size);
    key("timeout", &Value::timeout, some_duration);
    key("start_timeout", &Value::start_timeout, some_duration);
    key("max_put_off", &Value::max_put_off, any_duration);
    key("max_attempts", &Value::max_attempts, rule::Whole<int>{1, max_amount});
    key("backoff", &Value::backoff, rule::backoff);
    key("on_dead", &Value::on_dead, rule::name);
    key("framework", &Value::framework, rule::framework);
    key("from", &Value::from, rule::queue_names);
    key("source", &Value::source, Nested<Source>{});
    key("jobs", &Value::jobs, Named<JobClass>{"job class"});
  }
};

struct Step {
  using Value = StepConfig;
  static constexpr std::string_view place = "a workflow's step";
  static void each(auto key) {
    key("name", &Value::name, rule::name);
    key("handler", &Value::handler, rule::name);
    key("for_each", &Value::for_each, rule::name);
    key("start_workflows", &Value::start_workflows, rule::name);
    key("workflow", &Value::workflow, rule::name);
    key("result", &Value::result, rule::name);
    key("on", &Value::on, rule::events);
    key("end", &Value::end, rule::boolean);
    key("queue", &Value::queue, rule::name);
    key("concurrency_group", &Value::concurrency_group, rule::name);
    key("concurrency_limit", &Value::concurrency_limit, amount);
    key("cost_units", &Value::cost_units, amount);
    key("tokens", &Value::tokens, amount);
    key("max_failures", &Value::max_failures, rule::failure_limit);
    key("errors", &Value::errors, rule::name);
    key("on_error", &Value::on_error, rule::name);
    key("timeout", &Value::timeout, some_duration);
    key("on_timeout", &Value::on_timeout, rule::name);
    key("sleep", &Value::sleep, any_duration);
    key("compensate", &Value::compensate, rule::name);
  }
};

struct Workflow {
  using Value = WorkflowConfig;
  static constexpr std::string_view place = "[workflows.NAME]";
  static void each(auto key) {
    key("version", &Value::version, rule::version);
    key("max_transitions", &Value::max_transitions, rule::Whole<std::int64_t>{1, max_budget});
    key("max_for_each_items", &Value::max_for_each_items, budget);
    key("max_state_bytes", &Value::max_state_bytes, rule::SizeFrom{Bytes{2}});  // the empty state, {}
    key("max_cost_units", &Value::max_cost_units, budget);
    key("max_started_workflows", &Value::max_started_workflows, budget);
    key("max_running", &Value::max_running, budget);
    key("deadline", &Value::deadline, some_duration);
    key("on_failure", &Value::on_failure, rule::name);
    key("steps", &Value::steps, ListOf<Step>{});
  }
};

struct Schedule {
  using Value = ScheduleConfig;
  static constexpr std::string_view place = "[schedules.NAME]";
  /// The member that gets the keys which `each` lacks. A ConfigCheck judges them.
  static constexpr auto other_keys = &Value::push_options;
  static void each(auto key) {
    key("cron", &Value::cron, rule::text);
    key("every", &Value::every, some_duration);
    key("timezone", &Value::timezone, rule::text);
    key("handler", &Value::handler, rule::name);
    key("workflow", &Value::workflow, rule::name);
    key("payload", &Value::payload, rule::json);
    key("text", &Value::text, rule::text);
    key("overlap", &Value::overlap, rule::boolean);
  }
};

struct Top {
  using Value = Config;
  static constexpr std::string_view place = "the top level";
  static void each(auto key) {
    key("redis", &Value::redis, Nested<Redis>{});
    key("pool", &Value::pool, Nested<Pool>{});
    key("memory", &Value::memory, Nested<Memory>{});
    key("retention", &Value::retention, Nested<Retention>{});
    key("queues", &Value::queues, Named<Queue>{"queue"});
    key("groups", &Value::groups, Named<Group>{"group"});
    key("plans", &Value::plans, Named<Plan>{"plan"});
    key("handlers", &Value::handlers, Named<Handler>{"handler"});
    key("workflows", &Value::workflows, Named<Workflow>{"workflow"});
    key("schedules", &Value::schedules, Named<Schedule>{"schedule"});
  }
};

}  // namespace queue::keys
