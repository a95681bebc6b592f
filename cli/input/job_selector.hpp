// The flags that select jobs.
#pragma once

#include <string_view>
#include <vector>

#include "cli/parser/command.hpp"
#include "jobs/selection.hpp"

namespace queue {

/// `state`, which differs by command, then the other selectors, then `flags`.
[[nodiscard]] std::vector<Flag> with_job_selectors(const Flag& state, const std::vector<Flag>& flags);

/// `states` are the words that --state takes. "all" selects no state.
[[nodiscard]] JobSelector job_selector_of(const Arguments& arguments, const std::vector<std::string_view>& states);

}  // namespace queue
