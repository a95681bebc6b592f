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
#include "jobs/explain.hpp"
#include "workflow/definition.hpp"

namespace queue {

inline constexpr std::array<std::string_view, 5> run_statuses{"running", "waiting", "succeeded", "failed", "cancelled"};
/// The guardrails that can trip.
inline constexpr std::array<std::string_view, 7> guardrail_names{
    "max_transitions",       "max_for_each_items", "max_state_bytes", "max_cost_units",
    "max_started_workflows", "max_running",        "deadline"};

/// How far a run that has stopped is with undoing its finished steps.
struct CompensationCounts {
  std::int64_t total = 0;
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::int64_t dead = 0;
  std::int64_t cancelled = 0;

  [[nodiscard]] std::int64_t left() const { return total - succeeded - failed - dead - cancelled; }
};
BOOST_DESCRIBE_STRUCT(CompensationCounts, (), (total, succeeded, failed, dead, cancelled))

struct RunView {
  std::string id;
  std::string workflow;
  std::string status;
  std::string step;
  std::optional<std::string> error;
  std::optional<std::string> cause;      ///< of its failure
  std::optional<std::string> guardrail;  ///< that the run failed on
  std::optional<std::string> parent;
  std::optional<std::string> queue;
  std::optional<std::string> group;
  std::int64_t priority = 0;
  std::int64_t started_at_ms = 0;
  std::optional<std::int64_t> ended_at_ms;
  std::optional<std::int64_t> deadline_at_ms;
  std::vector<std::string> events;          ///< that the run's step takes
  std::optional<std::string> signal;        ///< an event that has come and is kept for the step
  std::optional<std::int64_t> wakes_at_ms;  ///< when the step's sleep or timeout ends
  std::optional<std::int64_t> items;        ///< of the step's fan-out
  std::optional<std::int64_t> items_done;
  std::optional<std::int64_t> items_failed;
  std::optional<std::int64_t> items_running;
  std::optional<std::int64_t> items_waiting;
  std::int64_t descendants = 0;
  std::optional<CompensationCounts> compensation;

  [[nodiscard]] bool has_ended() const { return ended_at_ms.has_value(); }
  static constexpr std::array json_rules{JsonRule{.member = "priority", .may_be_absent = true}};
};
BOOST_DESCRIBE_STRUCT(RunView, (),
                      (id, workflow, status, step, error, cause, guardrail, parent, queue, group, priority,
                       started_at_ms, ended_at_ms, deadline_at_ms, events, signal, wakes_at_ms, items, items_done,
                       items_failed, items_running, items_waiting, descendants, compensation))

struct GuardrailUse {
  std::string_view name;
  std::optional<std::int64_t> limit;
  std::int64_t used = 0;
  std::optional<std::int64_t> asked;  ///< if it has tripped
};

struct EnteredStep {
  std::string step;
  std::int64_t at_ms = 0;
  std::optional<std::int64_t> items;
  std::optional<std::int64_t> items_failed;
  std::optional<std::string> status;  ///< a run's, or timed_out
  std::vector<std::string> jobs;      ///< the first few
};
BOOST_DESCRIBE_STRUCT(EnteredStep, (), (step, at_ms, items, items_failed, status, jobs))

/// The undoing of one finished step.
struct Compensation {
  std::string step;
  std::string handler;
  std::string state;  ///< its job's, or `pending` before it has one
  std::optional<std::string> job;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(Compensation, (), (step, handler, state, job, error))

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
  bool is_before_step = false;        ///< the run has not entered its `step`, which the timeline therefore lacks
  std::optional<std::int64_t> asked;  ///< of its `guardrail`, if that is the run's own
  std::optional<std::int64_t> deadline_used_ms;
  std::optional<std::string> on_failure_job;  ///< for its last failure
  std::vector<Compensation> compensations;    ///< in their order: those that died, and those around the current one
  std::optional<std::string> awaited_job;     ///< one that the run waits for
  std::optional<std::string> awaited_run;
  std::optional<Explanation>
      why;                   ///< of the job that it waits for, or that its child does; `explain_run` fills this in
  std::int64_t version = 0;  ///< for `run_state`
  std::string state;         ///< from the reply's second part, which has only the first 64 KiB

  [[nodiscard]] std::int64_t state_bytes() const { return used.at("max_state_bytes"); }
  /// Every guardrail. The deadline is there only if the run has one, in milliseconds.
  [[nodiscard]] std::vector<GuardrailUse> budget() const;
};
BOOST_DESCRIBE_STRUCT(RunDetails, (RunView),
                      (root, definition, limits, used, timeline, children, child_count, is_before_step, asked,
                       deadline_used_ms, on_failure_job, compensations, awaited_job, awaited_run, version))

struct RunTotals {
  ByName<std::int64_t> runs;              ///< that the store has, by status
  ByName<std::int64_t> trips;             ///< all ever, by guardrail
  ByName<ByName<std::int64_t>> failures;  ///< all ever, by workflow and cause
};
BOOST_DESCRIBE_STRUCT(RunTotals, (), (runs, trips, failures))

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
