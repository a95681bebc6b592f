#include "workflow/run_view.hpp"

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

/// Any client can start a run with text that is not JSON, which then fails the run.
Json state_json(std::string_view state) {
  try {
    std::string compact;
    append_compact_json(compact, state);
    return Json::verbatim(std::move(compact));
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace

std::vector<GuardrailUse> RunDetails::budget() const {
  std::vector<GuardrailUse> uses{{"max_transitions", limits.max_transitions},
                                 {"max_for_each_items", limits.max_for_each_items},
                                 {"max_state_bytes", limits.max_state_bytes},
                                 {"max_cost_units", limits.max_cost_units},
                                 {"max_started_workflows", limits.max_started_workflows},
                                 {"max_running", limits.max_running}};
  for (GuardrailUse& use : uses) use.used = used.at(std::string(use.name));
  if (deadline_used_ms) uses.push_back({"deadline", limits.deadline_ms, *deadline_used_ms});
  for (GuardrailUse& use : uses) {
    if (guardrail == use.name) use.asked = asked;
  }
  return uses;
}

// A run's error may hold what a handler wrote, which need not be UTF-8.
RunView parse_run_view(std::string_view json) { return decode_json<RunView>(to_utf8(json)); }

RunDetails parse_run_details(const std::vector<std::string>& reply) {
  auto run = decode_json<RunDetails>(to_utf8(reply.at(0)));
  run.state = reply.at(1);
  return run;
}

RunTotals parse_run_totals(std::string_view json) {
  auto totals = decode_json<RunTotals>(json);
  for (const std::string_view status : run_statuses) totals.runs.emplace(status, 0);
  for (const std::string_view name : guardrail_names) totals.trips.emplace(name, 0);
  return totals;
}

JsonObject to_json(const RunView& run) { return json_with_nulls(run); }

JsonObject to_json(const RunDetails& run) {
  JsonObject budget;
  for (const auto& [name, limit, used, asked] : run.budget())
    budget.add(name, JsonObject().add("limit", limit).add("used", used).add_given("asked", asked));
  JsonArray compensations;
  for (const Compensation& each : run.compensations) compensations.add(json_with_nulls(each));
  JsonArray timeline;
  for (const EnteredStep& step : run.timeline) timeline.add(json_with_nulls(step));
  JsonArray children;
  for (const RunView& child : run.children) children.add(to_json(child));
  JsonObject json = json_with_nulls<RunView>(run);
  json.add("version", run.definition.version).add("hash", run.definition.hash).add("root", run.root);
  json.add("budget", budget).add("timeline", timeline).add("children", children).add("child_count", run.child_count);
  json.add("is_before_step", run.is_before_step).add("why", run.why ? Json(to_json(*run.why)) : Json(nullptr));
  json.add("on_failure_job", run.on_failure_job).add("compensations", compensations);
  return json.add("state", state_json(run.state));
}

}  // namespace queue
