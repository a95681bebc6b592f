#include <fmt/core.h>

#include <array>
#include <map>

#include "config/read.hpp"
#include "core/input_limits.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// Two keys of a table, and why they go together or don't.
struct KeyPair {
  std::string_view key;
  std::string_view other;
  std::string_view why;
};

constexpr std::array<KeyPair, 3> step_needs{{
    {"for_each", "handler", "the one to run for each item"},
    {"start_workflows", "workflow", "the one to start for each item"},
    {"workflow", "start_workflows", "the state key that lists the runs to start"},
}};

constexpr std::array<KeyPair, 7> step_conflicts{{
    {"for_each", "start_workflows", "a step makes either jobs or runs"},
    {"handler", "start_workflows", "a step makes either jobs or runs"},
    {"on", "for_each", "wait for events in a step of its own"},
    {"on", "start_workflows", "wait for events in a step of its own"},
    {"sleep", "handler", "sleep in a step of its own"},
    {"sleep", "start_workflows", "sleep in a step of its own"},
    {"sleep", "on", "to wait for an event for a time, set timeout"},
}};

void check_needs(const Setting& table, const KeyPair& pair) {
  if (table.find(pair.key) && !table.find(pair.other)) {
    table.at(pair.key).error(fmt::format("needs {}, {}", pair.other, pair.why));
  }
}

void check_present(const Setting& table, std::string_view key) {
  if (table.is_table() && !table.find(key)) table.error(fmt::format("{} is missing", key));
}

template <class Map>
void check_exists(const Setting& setting, std::string_view what, const std::optional<std::string>& name,
                  const Map& known) {
  if (!name || known.contains(*name)) return;
  setting.error(fmt::format("unknown {} {}{}", what, excerpt(*name, max_name_bytes),
                            setting.diagnostics().can_afford_suggestions() ? did_you_mean_key(*name, known) : ""));
}

void check_is_stored(const Setting& setting, const std::optional<std::string>& state_key) {
  if (state_key && state_key->starts_with('_')) setting.error("must not start with _, since such keys are not stored");
}

void check_step_keys(const StepConfig& step, const Setting& written) {
  check_present(written, "name");
  for (const KeyPair& pair : step_needs) check_needs(written, pair);
  for (const KeyPair& pair : step_conflicts) {
    if (written.find(pair.key) && written.find(pair.other)) {
      written.at(pair.key).error(fmt::format("contradicts {}: {}", pair.other, pair.why));
    }
  }
  if (step.end && written.find("on")) written.at("end").error("contradicts on: the event decides which step follows");
  const bool fans_out = written.find("for_each") || written.find("start_workflows");
  if (step.result && !fans_out) {
    written.at("result").error("needs for_each or start_workflows; a plain step's output is merged into the state");
  } else {
    check_is_stored(written.at("result"), step.result);
  }
  check_is_stored(written.at("errors"), step.errors);
  if (step.errors && step.errors == step.result) written.at("errors").error("must not be the same key as result");
  if (!fans_out && !step.end && !written.find("handler") && !written.find("workflow") && !written.find("on") &&
      !written.find("sleep")) {
    written.error("does nothing; give it handler, start_workflows, on, sleep or end = true");
  }
}

void check_workflow(const Config& config, const WorkflowConfig& workflow, const Setting& written) {
  check_present(written, "steps");
  check_exists(written.at("on_failure"), "handler", workflow.on_failure, config.handlers);
  const Setting list = written.at("steps");
  if (!written.is_table() || !list.is_array()) return;
  if (workflow.steps.empty()) list.error("must have at least one step");

  const std::vector<Setting> steps = list.children();
  std::map<std::string_view, std::size_t> first_named;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    const std::string& name = workflow.steps[at].name;
    if (!name.empty() && !first_named.emplace(name, at).second) {
      steps[at].at("name").error(fmt::format("duplicate step name {}; steps[{}] has it too",
                                             excerpt(name, max_name_bytes), first_named[name]));
    }
  }
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (!steps[at].is_table()) continue;
    const StepConfig& step = workflow.steps[at];
    check_step_keys(step, steps[at]);
    check_exists(steps[at].at("handler"), "handler", step.handler, config.handlers);
    check_exists(steps[at].at("workflow"), "workflow", step.workflow, config.workflows);
    check_exists(steps[at].at("compensate"), "handler", step.compensate, config.handlers);
    check_exists(steps[at].at("on_error"), "step", step.on_error, first_named);
    check_exists(steps[at].at("on_timeout"), "step", step.on_timeout, first_named);
    for (const auto& [event, next] : step.on) check_exists(steps[at].at("on").at(event), "step", next, first_named);
  }
}

void check_tls(const Setting& server) {
  if (const auto tls = server.find("tls")) {
    check_needs(*tls, {"cert", "key", "the certificate's private key"});
    check_needs(*tls, {"key", "cert", "the client's certificate"});
  }
}

void check_handler(const Config& config, const HandlerConfig& handler, const Setting& written) {
  check_present(written, "command");
  check_exists(written.at("on_dead"), "handler", handler.on_dead, config.handlers);
  if (const auto source = written.find("source")) check_tls(*source);
  // A mode that could not be read has its own error.
  const bool is_exec = !written.find("framework") && (!written.find("mode") || written.at("mode").string() == "exec");
  if (handler.concurrency > 1 && is_exec) {
    written.at("concurrency")
        .error(R"(needs mode = "warm"; to cap the jobs of an exec handler, set concurrency_limit)");
  }
}

void check_one_of(const Setting& table, std::string_view key, std::string_view other) {
  if (table.is_table() && table.find(key).has_value() == table.find(other).has_value()) {
    table.at(other).error(fmt::format("give {} or {}{}", key, other, table.find(key) ? ", not both" : ""));
  }
}

void check_schedule(const Config& config, const ScheduleConfig& schedule, const Setting& written) {
  check_one_of(written, "cron", "every");
  check_one_of(written, "handler", "workflow");
  if (schedule.payload) check_one_of(written, "payload", "text");
  check_exists(written.at("handler"), "handler", schedule.handler, config.handlers);
  check_exists(written.at("workflow"), "workflow", schedule.workflow, config.workflows);
  if (schedule.workflow && (schedule.text || !schedule.payload.value_or("{}").starts_with('{'))) {
    written.at(schedule.text ? "text" : "payload").error("a workflow's first state must be a table, given as payload");
  }
}

}  // namespace

void check_consistency(const Config& config, const Setting& top) {
  const PoolConfig& pool = config.pool;
  if (pool.min_workers && pool.max_workers && *pool.min_workers > *pool.max_workers) {
    top.at("pool")
        .at("min_workers")
        .error(fmt::format("{} is more than max_workers, {}", *pool.min_workers, *pool.max_workers));
  }
  if (const auto redis = top.find("redis")) check_tls(*redis);
  check_frameworks(config, top);
  for (const auto& [name, handler] : config.handlers) check_handler(config, handler, top.at("handlers").at(name));
  for (const auto& [name, workflow] : config.workflows) check_workflow(config, workflow, top.at("workflows").at(name));
  for (const auto& [name, schedule] : config.schedules) check_schedule(config, schedule, top.at("schedules").at(name));
}

}  // namespace queue
