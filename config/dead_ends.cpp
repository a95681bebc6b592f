#include <fmt/core.h>

#include "config/patterns.hpp"
#include "config/read.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// What each job of a handler or a step asks for.
struct JobDemand {
  std::optional<std::string> group;
  std::int64_t cost_units = 0;
  std::int64_t tokens = 0;
};

void warn_never_starts(const Setting& written, std::string_view cause) {
  written.warning(fmt::format("its jobs can never start: {}", cause));
}

void warn_of_limits(const Setting& written, const JobDemand& demand, const Limits& limits, const std::string& path) {
  if (limits.concurrency_limit == 0) warn_never_starts(written, path + ".concurrency_limit is 0");
  if (limits.rate_limit && limits.rate_limit->count == 0) warn_never_starts(written, path + ".rate_limit is 0");
  if (limits.cost_budget && demand.cost_units > *limits.cost_budget) {
    warn_never_starts(written.at("cost_units"), fmt::format("a cost of {} exceeds {}.cost_budget, {}",
                                                            demand.cost_units, path, *limits.cost_budget));
  }
  if (limits.token_rate && demand.tokens > limits.token_rate->count) {
    warn_never_starts(written.at("tokens"), fmt::format("{} tokens exceed {}.token_rate, {}", demand.tokens, path,
                                                        format_rate(*limits.token_rate)));
  }
}

void warn_of_group(const Config& config, const Setting& written, const JobDemand& demand) {
  if (!demand.group) return;
  const auto entry = find_exact_or_prefix(config.groups, *demand.group);
  if (entry != config.groups.end()) warn_of_limits(written, demand, entry->second, key_path("groups", entry->first));
}

void warn_of_queue(const Config& config, const Setting& written, const JobDemand& demand, std::string_view name) {
  const auto entry = config.queues.find(name);
  if (entry != config.queues.end()) warn_of_limits(written, demand, entry->second, key_path("queues", name));
}

void warn_of_own_limit(const Setting& written, std::optional<std::int64_t> limit) {
  if (limit == 0) warn_never_starts(written.at("concurrency_limit"), "the limit is 0");
}

void warn_of_memory(const Config& config, Bytes declared, std::optional<Bytes> own_limit, const Setting& written) {
  const auto over = [&](std::string_view key, Bytes limit) {
    return fmt::format("{} exceeds {}, {}", format_size(declared), key, format_size(limit));
  };
  if (const auto limit = config.memory.limit; limit && declared > *limit) {
    warn_never_starts(written, over("memory.limit", *limit));
  }
  if (const auto limit = config.pool.worker_memory; limit && declared > *limit) {
    warn_never_starts(written, over("pool.worker_memory", *limit));
  }
  if (own_limit && declared > *own_limit) {
    written.warning(over("memory_limit", *own_limit) + ", so a job that uses what it declares is ended");
  }
}

void warn_of_tls(const Setting& written, const TlsConfig& tls, const std::string& url) {
  if (tls != TlsConfig{} && lowercase(url).starts_with("redis://")) {
    written.warning("has no effect on a redis:// URL; use rediss://");
  }
}

/// The entry that every group of the template falls under, unless a plan or a closer entry could take its place.
std::optional<std::string> sole_entry_for(const Config& config, const std::string& group_template) {
  const std::size_t brace = group_template.find('{');
  if (brace == std::string::npos) return group_template;
  const std::string start = group_template.substr(0, brace);
  for (auto entry = config.groups.lower_bound(start); entry != config.groups.end() && entry->first.starts_with(start);
       ++entry) {
    if (entry->first != start + '*') return std::nullopt;
  }
  return config.plans.empty() ? std::optional(start) : std::nullopt;
}

void warn_of_job_class(const Config& config, const HandlerConfig& handler, const JobClassConfig& entry,
                       const Setting& written) {
  JobDemand demand{entry.concurrency_group ? entry.concurrency_group : handler.concurrency_group,
                   entry.cost_units.value_or(handler.cost_units), entry.tokens.value_or(handler.tokens)};
  // What a class only inherits has been said of its handler.
  const bool has_own_amounts = entry.cost_units || entry.tokens;
  if (entry.concurrency_group || has_own_amounts) warn_of_group(config, written, demand);
  if (has_own_amounts && handler.from.size() == 1) warn_of_queue(config, written, demand, handler.from.front());
  demand.group = entry.group ? sole_entry_for(config, *entry.group) : std::nullopt;
  warn_of_group(config, written, demand);
  if (entry.memory) warn_of_memory(config, *entry.memory, handler.memory_limit, written.at("memory"));
}

void warn_of_framework(const Config& config, const HandlerConfig& handler, const Setting& written) {
  const Setting tls = written.at("source").at("tls");
  warn_of_tls(tls, handler.source.tls, handler.source.url);
  if (handler.source.tls != TlsConfig{} && handler.source.url.empty()) {
    tls.warning("has no effect without source.url; the store is reached with redis.tls");
  }
  for (const auto& [name, entry] : handler.jobs) warn_of_job_class(config, handler, entry, written.at("jobs").at(name));
}

/// For a key that names the handler of a payload that we make.
void warn_of_foreign_payload(const Config& config, const std::optional<std::string>& name, const Setting& written) {
  if (name && config.handlers.at(*name).framework) {
    written.warning("names a framework's handler, which can run only that framework's messages");
  }
}

void warn_of_handler(const Config& config, const HandlerConfig& handler, const Setting& written) {
  const JobDemand demand{handler.concurrency_group, handler.cost_units, handler.tokens};
  warn_of_own_limit(written, handler.concurrency_limit);
  warn_of_group(config, written, demand);
  // A push chooses the queue, so only a file that knows of no other is taken to mean the default one.
  if (config.queues.size() == 1 && !handler.framework) warn_of_queue(config, written, demand, "default");
  for (const std::string& name : handler.from) warn_of_queue(config, written, demand, name);
  if (handler.framework) warn_of_framework(config, handler, written);
  warn_of_foreign_payload(config, handler.on_dead, written.at("on_dead"));
  if (const auto setting = written.find("start_timeout"); setting && handler.mode == HandlerMode::exec) {
    setting->warning(R"(has no effect without mode = "warm"; timeout covers all of an exec job)");
  }
  if (handler.memory) warn_of_memory(config, *handler.memory, handler.memory_limit, written.at("memory"));
}

void warn_of_failure_keys(const WorkflowConfig& workflow, const StepConfig& step, const Setting& written) {
  const auto warn_if = [&](bool is_idle, std::string_view key, std::string_view why) {
    if (const auto setting = written.find(key); setting && is_idle) setting->warning(why);
  };
  const bool fans_out = step.for_each || step.start_workflows;
  const bool waits = !step.on.empty();
  const bool can_fail = step.handler || fans_out || (waits && step.timeout && !step.on_timeout);
  const bool tolerates = fans_out && step.max_failures && step.max_failures->amount > 0;
  warn_if(!fans_out, "max_failures", "has no effect without for_each or start_workflows");
  warn_if(!can_fail, "on_error", "has no effect on a step that cannot fail");
  warn_if(!can_fail, "errors", "is always empty, as the step cannot fail");
  warn_if(can_fail && !tolerates && !step.on_error, "errors",
          "is always empty without on_error or max_failures, as a failure ends the run");
  warn_if(!waits, "timeout", "has no effect without on; to bound a job, set its handler's timeout");
  warn_if(!waits || !step.timeout, "on_timeout", "has no effect without on and timeout");
  warn_if(!can_fail && step.end, "compensate", "has no effect, as the run has succeeded once this step is over");
  if (!workflow.deadline) return;
  const std::string too_long =
      fmt::format("never ends, as the workflow's deadline of {} comes first", format_duration(*workflow.deadline));
  warn_if(step.sleep >= workflow.deadline, "sleep", too_long);
  warn_if(waits && step.timeout >= workflow.deadline, "timeout", too_long);
}

void warn_of_step(const Config& config, const WorkflowConfig& workflow, const StepConfig& step,
                  const Setting& written) {
  warn_of_failure_keys(workflow, step, written);
  warn_of_foreign_payload(config, step.handler, written.at("handler"));
  warn_of_foreign_payload(config, step.compensate, written.at("compensate"));
  if (!step.handler) {
    for (const auto* key : {"queue", "concurrency_group", "concurrency_limit", "cost_units", "tokens"}) {
      if (const auto setting = written.find(key)) setting->warning("has no effect on a step without a handler");
    }
    return;
  }
  const HandlerConfig& handler = config.handlers.at(*step.handler);
  const JobDemand demand{step.concurrency_group ? step.concurrency_group : handler.concurrency_group,
                         step.cost_units.value_or(handler.cost_units), step.tokens.value_or(handler.tokens)};
  warn_of_own_limit(written, step.concurrency_limit);
  // What a step only inherits has been said of its handler.
  if (step.concurrency_group || step.cost_units || step.tokens) warn_of_group(config, written, demand);
  if (step.queue) warn_of_queue(config, written, demand, *step.queue);
  if (workflow.max_cost_units && demand.cost_units > *workflow.max_cost_units) {
    warn_never_starts(written.at("cost_units"), fmt::format("a cost of {} exceeds the workflow's max_cost_units, {}",
                                                            demand.cost_units, *workflow.max_cost_units));
  }
}

}  // namespace

void warn_of_dead_ends(const Config& config, const Setting& top) {
  warn_of_tls(top.at("redis").at("tls"), config.redis.tls, config.redis.url);
  if (config.memory.limit && *config.memory.limit <= config.memory.headroom) {
    top.at("memory").at("limit").warning(
        fmt::format("leaves nothing for jobs beside the headroom of {}", format_size(config.memory.headroom)));
  }
  for (const auto& entry : config.queues) {
    if (entry.first.ends_with('*')) top.at("queues").at(entry.first).warning("* is a wildcard only in a group's name");
  }
  for (const auto& [name, handler] : config.handlers) warn_of_handler(config, handler, top.at("handlers").at(name));
  for (const auto& [name, workflow] : config.workflows) {
    warn_of_foreign_payload(config, workflow.on_failure, top.at("workflows").at(name).at("on_failure"));
    const std::vector<Setting> steps = top.at("workflows").at(name).at("steps").children();
    for (std::size_t at = 0; at < steps.size(); ++at) warn_of_step(config, workflow, workflow.steps[at], steps[at]);
  }
}

}  // namespace queue
