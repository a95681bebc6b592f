// A workflow's definition as the store keeps it, so that a run outlives changes to the config.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "core/typed_json.hpp"

namespace queue {

BOOST_DESCRIBE_STRUCT(FailureLimit, (), (amount, is_share))
/// The store keeps a definition's steps as a JSON list of these, and never reads them itself.
BOOST_DESCRIBE_STRUCT(StepConfig, (),
                      (name, end, on, handler, for_each, start_workflows, workflow, result, queue, concurrency_group,
                       concurrency_limit, cost_units, tokens, max_failures, errors, on_error, timeout, on_timeout,
                       sleep, compensate))

struct Guardrails {
  std::int64_t max_transitions = 0;
  std::int64_t max_for_each_items = 0;
  std::int64_t max_state_bytes = 0;
  std::int64_t max_started_workflows = 0;
  std::optional<std::int64_t> max_cost_units;
  std::optional<std::int64_t> max_running;
  std::optional<std::int64_t> deadline_ms;
  std::optional<std::string> deadline;  ///< in words, for the store's error message
};
BOOST_DESCRIBE_STRUCT(Guardrails, (),
                      (max_transitions, max_for_each_items, max_state_bytes, max_started_workflows, max_cost_units,
                       max_running, deadline_ms, deadline))

/// The part of a definition that the store itself reads.
struct WorkflowOutline {
  std::string version;
  Guardrails limits;
  std::optional<std::string> on_failure;
  std::string hash;                 ///< of the above and the steps
  std::vector<std::string> events;  ///< of the first step
  std::string first;                ///< step

  static constexpr std::array json_rules{JsonRule{.member = "hash", .absent_if_empty = true},
                                         JsonRule{.member = "events", .absent_if_empty = true},
                                         JsonRule{.member = "first", .absent_if_empty = true}};
};
BOOST_DESCRIBE_STRUCT(WorkflowOutline, (), (version, limits, on_failure, hash, events, first))

[[nodiscard]] WorkflowOutline outline_of(const WorkflowConfig& workflow);

[[nodiscard]] std::vector<std::string> events_of(const StepConfig& step);

}  // namespace queue
