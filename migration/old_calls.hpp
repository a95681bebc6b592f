// The calls of this release that the library of 0.1.0 can serve, for as long as it cannot be replaced.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace queue {

/// The command that stands for the FCALL in `words`, or none if that library has nothing with the same contract.
[[nodiscard]] std::optional<std::string> as_old_call(std::vector<std::string> words);

}  // namespace queue
