// Whether the jobs of the frameworks reach their handlers, and their groups.
#pragma once

#include <vector>

#include "config/config.hpp"
#include "frameworks/lacking.hpp"
#include "observe/doctor/finding.hpp"
#include "process/event_loop.hpp"

namespace queue {

/// Visits each source: whether it answers, may evict, or has jobs in a list that no handler of the config reads.
[[nodiscard]] Findings check_sources(EventLoop& loop, const Config& config);

/// A pure decision. It passes over an argument that the config's template no longer has.
[[nodiscard]] Findings check_lacking_arguments(const std::vector<LackingArgument>& lacking, const Config& config);

}  // namespace queue
