// Cancelling, retrying or purging all runs that match.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workflow/runs.hpp"

namespace queue {

enum class RunAction : std::uint8_t { cancel, retry, purge };
BOOST_DESCRIBE_ENUM(RunAction, cancel, retry, purge)

/// REQUEST of `run_select`.
struct RunSelection : RunFilter {
  RunAction action = RunAction::cancel;
  std::optional<std::string> id;  ///< just this run, whatever its status
};
BOOST_DESCRIBE_STRUCT(RunSelection, (RunFilter), (action, id))

/// A run in the reply of `run_select`.
struct SelectedRun {
  std::string id;
  std::optional<std::string> objection;  ///< why the action would be refused for this run by itself
  std::vector<std::string> goes_with;    ///< the ancestors whose action would reach it
};
BOOST_DESCRIBE_STRUCT(SelectedRun, (), (id, objection, goes_with))

/// The runs that match and whose status suits the action, oldest first, and so each before its descendants.
[[nodiscard]] std::vector<SelectedRun> select_runs(Client& client, RunSelection selection);

struct BulkReport {
  std::vector<std::string> done;
  std::vector<SelectedRun> left;  ///< each with its objection
};

/// Calls `act(id)` for each run that needs it. That returns the store's objection, if there is one.
[[nodiscard]] BulkReport act_on_runs(std::vector<SelectedRun> runs,
                                     const std::function<std::optional<std::string>(const std::string&)>& act);

/// Calls `act`, which does the action to that run. Returns the store's objection, unless the run has come to where the
/// action would take it, as when a sibling's retry has resumed it.
[[nodiscard]] std::optional<std::string> try_action(Client& client, RunAction action, const std::string& id,
                                                    const std::function<void()>& act);

}  // namespace queue
