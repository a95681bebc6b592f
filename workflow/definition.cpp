#include "workflow/definition.hpp"

#include "core/digest.hpp"

namespace queue {
namespace {

constexpr std::size_t hash_digits = 12;

Guardrails guardrails_of(const WorkflowConfig& workflow) {
  Guardrails limits{.max_transitions = workflow.max_transitions,
                    .max_for_each_items = workflow.max_for_each_items,
                    .max_state_bytes = workflow.max_state_bytes.count,
                    .max_started_workflows = workflow.max_started_workflows,
                    .max_cost_units = workflow.max_cost_units,
                    .max_running = workflow.max_running};
  if (workflow.deadline) {
    limits.deadline_ms = whole_ms(*workflow.deadline);
    limits.deadline = format_duration(*workflow.deadline);
  }
  return limits;
}

}  // namespace

WorkflowOutline outline_of(const WorkflowConfig& workflow) {
  WorkflowOutline outline{
      .version = workflow.version, .limits = guardrails_of(workflow), .on_failure = workflow.on_failure};
  outline.hash = digest_of(encode_json(outline) + encode_json(workflow.steps)).substr(0, hash_digits);
  outline.events = events_of(workflow.steps.front());
  outline.first = workflow.steps.front().name;
  return outline;
}

std::vector<std::string> events_of(const StepConfig& step) {
  std::vector<std::string> events;
  events.reserve(step.on.size());
  for (const auto& [event, next] : step.on) events.push_back(event);
  return events;
}

}  // namespace queue
