// Workflow runs for people.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "workflow/run_view.hpp"

namespace queue {

/// Gives a run with the first of its children, if it is still there.
using LookUpRun = std::function<std::optional<RunDetails>(const std::string& id)>;

/// A run's facts, its guardrails as bars, its timeline, its compensations and the top of its tree of children.
[[nodiscard]] std::string run_for_people(const RunDetails& run, const LookUpRun& look_up);
[[nodiscard]] std::string runs_for_people(const std::vector<RunView>& runs);

}  // namespace queue
