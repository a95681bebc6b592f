// The definitions of a config's workflows, as a part of its policy.
#pragma once

#include "budgets/policy.hpp"

namespace queue {

[[nodiscard]] PolicyAdditions workflow_additions(const Config& config);

}  // namespace queue
