// Makes the moves of runs: reads where one stands, asks the step machine, and commits the answer if the run has not
// changed meanwhile. Any number of Advancers may work at once, and any may be killed at any moment.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "store/client.hpp"
#include "workflow/move_messages.hpp"

namespace queue {

struct MadeMove {
  std::string run;
  std::string workflow;
  std::string step;
  std::string status;
};

class Advancer {
 public:
  /// Calls a function that is safe to repeat.
  using Call = std::function<Parts(std::string_view function, const Parts& arguments)>;

  explicit Advancer(Call call, std::function<void(const MadeMove&)> on_move = {})
      : call_(std::move(call)), on_move_(std::move(on_move)) {}

  enum class Found : std::uint8_t { nothing, moves, held };
  /// Makes one move each for some of the runs that have one, or for the given run. `held` means that another
  /// Advancer has taken the given run.
  Found advance(const std::optional<std::string>& run = std::nullopt);

 private:
  /// Thrown when the run has changed under a move.
  struct Overtaken {};

  Parts call_for(const TakenRun& run, std::string_view function, Parts arguments = {});
  void advance_one(const TakenRun& run, std::string state, std::string output);
  const Steps& steps_of(const TakenRun& run);
  std::string gather(const TakenRun& run);
  std::vector<StepFailure> failures_of(const TakenRun& run);
  void spread(const TakenRun& run, const FanOut& fan_out);
  void commit(const TakenRun& run, const StepConfig& step, Move move);

  Call call_;
  std::function<void(const MadeMove&)> on_move_;
  ByName<Steps> steps_;  ///< by policy and workflow
};

}  // namespace queue
