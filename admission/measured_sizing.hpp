// What the handlers' profiles add to sizing.
#pragma once

#include "admission/profile.hpp"
#include "admission/sizing.hpp"

namespace queue {

/// Fills in the input's measured figures, from the config's handlers that have run a few jobs.
[[nodiscard]] SizingInput with_measurements(SizingInput input, const Config& config, const ByName<Profile>& profiles);

}  // namespace queue
