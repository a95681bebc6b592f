// What the Advancer and workflow/lua/moves.lua say to each other about a run's move.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workflow/definition.hpp"
#include "workflow/machine.hpp"

namespace queue {

/// The jobs or child runs that a step asks for.
struct StepWork {
  std::int64_t total = 0;
  bool fans_out = false;
  bool keeps = false;        ///< the results, for the step's `result` key
  std::size_t cut_from = 0;  ///< the bytes of the state that an item's payload leaves out
  std::size_t cut_to = 0;
  std::optional<std::string> handler;
  std::optional<std::string> workflow;
  std::optional<std::string> queue;
  std::optional<std::string> group;
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  std::optional<std::int64_t> max_failures;
  bool catches = false;   ///< the step has `on_error`
  bool undoable = false;  ///< it has `compensate`

  static constexpr std::array json_rules{JsonRule{.member = "catches", .absent_if_empty = true},
                                         JsonRule{.member = "undoable", .absent_if_empty = true}};
};
BOOST_DESCRIBE_STRUCT(StepWork, (),
                      (total, fans_out, keeps, cut_from, cut_to, handler, workflow, queue, group, limit, cost, tokens,
                       max_failures, catches, undoable))

/// The store's record of how far the work has got.
struct WorkProgress : StepWork {
  std::int64_t spread = 0;  ///< the next index to make a job or a child of
  std::int64_t owed = 0;    ///< paid for and not made yet
  std::int64_t active = 0;
  std::int64_t finished = 0;
  std::optional<std::int64_t> running;
  std::optional<std::int64_t> failed;
  std::int64_t bytes = 0;             ///< of the results
  std::optional<std::int64_t> price;  ///< of one job, in cost units
  bool again = false;                 ///< the run has been resumed
  bool concluded = false;             ///< the run has stopped, and made its last move
  bool has_failed = false;            ///< the step has, and the run goes to its `on_error`
};
BOOST_DESCRIBE_STRUCT(WorkProgress, (StepWork),
                      (spread, owed, active, finished, running, failed, bytes, price, again, concluded, has_failed))

/// A run in the reply of `run_take`.
struct TakenRun {
  std::string id;
  std::int64_t version = 0;  ///< later calls name it, and do nothing if the run has changed since
  std::string workflow;
  std::string policy;  ///< the digest of the policy that has the run's definition
  Guardrails limits;
  std::string step;
  Phase phase = Phase::enter;
  std::optional<std::string> signal;
  std::int64_t transitions = 0;
  std::int64_t state_bytes = 0;
  std::optional<WorkProgress> work;
  std::optional<std::string> job;  ///< of a step that has just one
  bool has_stopped = false;        ///< see Move::Kind::conclude
};
BOOST_DESCRIBE_STRUCT(TakenRun, (),
                      (id, version, workflow, policy, limits, step, phase, signal, transitions, state_bytes, work, job,
                       has_stopped))

/// MOVE of `run_move`.
struct MoveRequest {
  Move::Kind kind = Move::Kind::fail;
  std::optional<std::string> error;
  std::optional<std::string> unquoted;  ///< the error for the log
  std::optional<std::string> cause;
  std::optional<std::int64_t> asked;      ///< if the cause is a guardrail
  std::optional<std::string> compensate;  ///< the handler that undoes the step which has just finished
  bool step_has_failed = false;
  std::optional<std::string> step;                 ///< where the run arrives
  std::optional<std::vector<std::string>> events;  ///< that this step takes
  std::optional<StepWork> work;
  std::optional<std::int64_t> wait_ms;  ///< its sleep or its timeout
  bool drafted = false;                 ///< the new state came in pieces, through `run_draft`
};
BOOST_DESCRIBE_STRUCT(MoveRequest, (),
                      (kind, error, unquoted, cause, asked, compensate, step_has_failed, step, events, work, wait_ms,
                       drafted))

}  // namespace queue
