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
};
BOOST_DESCRIBE_STRUCT(StepWork, (),
                      (total, fans_out, keeps, cut_from, cut_to, handler, workflow, queue, group, limit, cost, tokens))

/// The store's record of how far the work has got.
struct WorkProgress : StepWork {
  std::int64_t spread = 0;  ///< the next index to make a job or a child of
  std::int64_t owed = 0;    ///< paid for and not made yet
  std::int64_t active = 0;
  std::int64_t finished = 0;
  std::int64_t bytes = 0;             ///< of the results
  std::optional<std::int64_t> price;  ///< of one job, in cost units
  bool again = false;                 ///< the run has been resumed
};
BOOST_DESCRIBE_STRUCT(WorkProgress, (StepWork), (spread, owed, active, finished, bytes, price, again))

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
};
BOOST_DESCRIBE_STRUCT(TakenRun, (),
                      (id, version, workflow, policy, limits, step, phase, signal, transitions, state_bytes, work))

/// MOVE of `run_move`.
struct MoveRequest {
  Move::Kind kind = Move::Kind::fail;
  std::optional<std::string> error;
  std::optional<std::string> guardrail;
  std::optional<std::string> step;                 ///< where the run arrives
  std::optional<std::vector<std::string>> events;  ///< that this step takes
  std::optional<StepWork> work;
  bool drafted = false;  ///< the new state came in pieces, through `run_draft`
};
BOOST_DESCRIBE_STRUCT(MoveRequest, (), (kind, error, guardrail, step, events, work, drafted))

}  // namespace queue
