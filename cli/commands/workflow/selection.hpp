// The flags that select runs, and the commands' action on a selection.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/parser/command.hpp"
#include "workflow/bulk.hpp"

namespace queue {

inline constexpr Operand run_or_selectors_operand{
    "RUN", "One run; else all that --group, --workflow and --status select", false};

/// --group, --workflow and --status, and then these.
[[nodiscard]] std::vector<Flag> with_run_selectors(const std::vector<Flag>& flags);
[[nodiscard]] RunFilter run_filter_of(const Arguments& arguments);

/// Nothing if the command is to act on its RUN alone. Throws InputError unless there is either a RUN or a selector.
[[nodiscard]] std::optional<RunSelection> run_selection_of(const Arguments& arguments, RunAction action);

/// Calls `act(id)` for the selected runs, unless --dry-run is given, and prints the report.
ExitStatus act_on_selection(const Arguments& arguments, Client& client, const RunSelection& selection,
                            const std::function<void(const std::string&)>& act);

}  // namespace queue
