// A workflow run as users see it; workflow/lua/inspect.lua writes it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/by_name.hpp"
#include "core/typed_json.hpp"
#include "workflow/definition.hpp"

namespace queue {

inline constexpr std::array<std::string_view, 5> run_statuses{"running", "waiting", "succeeded", "failed", "cancelled"};
/// The guardrails that can trip.
inline constexpr std::array<std::string_view, 7> guardrail_names{
    "max_transitions",       "max_for_each_items", "max_state_bytes", "max_cost_units",
    "max_started_workflows", "max_running",        "deadline"};

struct RunView {
  std::string id;
  std::string workflow;
  std::string status;
  std::string step;
  std::optional<std::string> error;
  std::optional<std::string> guardrail;  ///< that the run failed on
  std::optional<std::string> parent;
  std::optional<std::string> queue;
  std::optional<std::string> group;
  std::int64_t priority = 0;
  std::int64_t started_at_ms = 0;
  std::optional<std::int64_t> ended_at_ms;
  std::optional<std::int64_t> deadline_at_ms;
  std::vector<std::string> events;    ///< that the run's step takes
  std::optional<std::string> signal;  ///< an event that has come and is kept for the step
  std::optional<std::int64_t> items;  ///< of the step's fan-out
  std::optional<std::int64_t> items_done;
  std::int64_t descendants = 0;

  [[nodiscard]] bool has_ended() const { return ended_at_ms.has_value(); }
  static constexpr std::array json_rules{JsonRule{.member = "priority", .may_be_absent = true}};
};
BOOST_DESCRIBE_STRUCT(RunView, (),
                      (id, workflow, status, step, error, guardrail, parent, queue, group, priority, started_at_ms,
                       ended_at_ms, deadline_at_ms, events, signal, items, items_done, descendants))

struct GuardrailUse {
  std::string_view name;
  std::optional<std::int64_t> limit;
  std::int64_t used = 0;
};

struct EnteredStep {
  std::string step;
  std::int64_t at_ms = 0;
  std::optional<std::int64_t> items;
};
BOOST_DESCRIBE_STRUCT(EnteredStep, (), (step, at_ms, items))

struct DefinitionId {
  std::string version;
  std::string hash;
};
BOOST_DESCRIBE_STRUCT(DefinitionId, (), (version, hash))

struct RunDetails : RunView {
  std::string root;
  DefinitionId definition;
  Guardrails limits;
  ByName<std::int64_t> used;          ///< by guardrail
  std::vector<EnteredStep> timeline;  ///< the last 200
  std::vector<RunView> children;      ///< as many as were asked for
  std::int64_t child_count = 0;
  std::int64_t version = 0;  ///< for `run_state`
  std::string state;         ///< from the reply's second part, which has only the first 64 KiB

  [[nodiscard]] std::int64_t state_bytes() const { return used.at("max_state_bytes"); }
  /// Every guardrail but the deadline.
  [[nodiscard]] std::vector<GuardrailUse> budget() const;
};
BOOST_DESCRIBE_STRUCT(RunDetails, (RunView), (root, definition, limits, used, timeline, children, child_count, version))

struct RunTotals {
  ByName<std::int64_t> runs;   ///< that the store has, by status
  ByName<std::int64_t> trips;  ///< all ever, by guardrail
};
BOOST_DESCRIBE_STRUCT(RunTotals, (), (runs, trips))

/// A part of the reply of `run_list`.
[[nodiscard]] RunView parse_run_view(std::string_view json);
/// The reply of `run_inspect`.
[[nodiscard]] RunDetails parse_run_details(const std::vector<std::string>& reply);
/// The reply of `run_totals`. Every status and every guardrail is there.
[[nodiscard]] RunTotals parse_run_totals(std::string_view json);

/// As in `queue workflow list --json`.
[[nodiscard]] JsonObject to_json(const RunView& run);
/// As in `queue workflow status --json`. The state is null unless it is whole and JSON.
[[nodiscard]] JsonObject to_json(const RunDetails& run);

}  // namespace queue
