// A workflow's steps and routes as a Mermaid flowchart.
#pragma once

#include <string>

#include "config/config.hpp"

namespace queue {

/// A jump by `_next_step` is in no config, and so is not drawn.
[[nodiscard]] std::string mermaid_of(const WorkflowConfig& workflow);

}  // namespace queue
