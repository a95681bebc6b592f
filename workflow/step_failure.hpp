// The failures of a step, and the list of them that its `errors` key gets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/typed_json.hpp"

namespace queue {

/// The list has the first so many.
inline constexpr std::size_t max_listed_failures = 1000;

/// workflow/lua/step_failures.lua writes these.
struct StepFailure {
  std::optional<std::int64_t> index;  ///< in a fan-out
  std::optional<std::string> job;
  std::optional<std::string> run;  ///< a child, in place of a job
  std::string error;
};
BOOST_DESCRIBE_STRUCT(StepFailure, (), (index, job, run, error))

/// The list as compact JSON, for a state that has `room` bytes to spare. It leaves half of those to later steps, unless
/// the first failure needs them. Errors are shortened before failures are left out. Nothing if not even [] fits.
[[nodiscard]] std::optional<std::string> failure_list(const std::vector<StepFailure>& failures, std::int64_t room);

}  // namespace queue
