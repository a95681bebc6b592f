// The step machine: from where a run stands to its next move. It checks the guardrails that depend on the run alone;
// workflow/lua/guardrails.lua has those that runs share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/describe/enum.hpp>

#include "config/config.hpp"
#include "workflow/state.hpp"
#include "workflow/step_failure.hpp"

namespace queue {

/// The steps of a definition.
class Steps {
 public:
  explicit Steps(std::vector<StepConfig> list);

  [[nodiscard]] const StepConfig& at(const std::string& name) const { return list_[places_.at(name)]; }
  [[nodiscard]] const ByName<std::size_t>& places() const { return places_; }
  /// Nothing after the last.
  [[nodiscard]] const StepConfig* after(const StepConfig& step) const;

 private:
  std::vector<StepConfig> list_;
  ByName<std::size_t> places_;
};

enum class Phase : std::uint8_t {
  enter,  ///< the step has not begun
  work,   ///< the step's jobs or children are done, or it has failed
  wait,   ///< the step has had a signal, or its time is up
};
BOOST_DESCRIBE_ENUM(Phase, enter, work, wait)

struct RunSnapshot {
  std::string step;
  Phase phase = Phase::enter;
  std::string state;
  /// What the step's job returned, the list of a fan-out's results, or the signal's JSON.
  std::string output;
  std::optional<std::string> signal;
  std::optional<std::string> job;     ///< of a step that has just one
  std::vector<StepFailure> failures;  ///< the first that the store has noted, by index
  bool step_has_failed = false;       ///< which the store leaves to a move only if the step has `on_error`
  bool run_has_stopped = false;       ///< after its step's work was done, and before the move that was to follow
  std::int64_t transitions = 0;
  std::int64_t max_transitions = 0;
  std::int64_t max_for_each_items = 0;
  std::int64_t max_state_bytes = 0;
};

struct Move {
  /// A run that has stopped can only `conclude`: its `state` is then for the step's compensation alone.
  enum class Kind : std::uint8_t { enter, wait, succeed, fail, conclude };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, enter, wait, succeed, fail, conclude)

  Kind kind = Kind::fail;
  const StepConfig* step = nullptr;  ///< where the run arrives; with `fail`, a step that it may not enter
  std::optional<std::string> state;  ///< if it changes
  std::int64_t items = 0;            ///< of a fan-out
  RunState::Span list;               ///< where the items are in the state
  /// For the run's record; it may quote the state, an output or a signal. With `enter`, the step fails as it begins.
  std::string error;
  std::string_view cause;             ///< of failing: a guardrail's name, or such as `timeout`
  std::optional<std::int64_t> asked;  ///< of that guardrail
  std::string unquoted_error;         ///< for the log, if `error` may quote users' data
  bool step_has_finished = false;     ///< the step that the run was at has done its work, which left `state`
  bool step_has_failed = false;       ///< that step has, and the run goes on
};

[[nodiscard]] Move next_move(const Steps& steps, const RunSnapshot& run);

[[nodiscard]] inline bool fans_out(const StepConfig& step) { return step.for_each || step.start_workflows; }

/// The payloads of a step's items, or the states of its children, for a step that `next_move` has entered.
class FanOut {
 public:
  FanOut(const StepConfig& step, std::string_view state);

  [[nodiscard]] std::size_t size() const { return elements_.size(); }
  /// The payloads leave out the state, which the store has once for all of them.
  [[nodiscard]] bool shares_state() const { return makes_jobs_ && !small_state_; }
  [[nodiscard]] std::string text(std::size_t index) const;

 private:
  RunState state_;
  std::vector<std::string_view> elements_;
  bool makes_jobs_;
  std::optional<std::string> small_state_;
};

}  // namespace queue
