#include "workflow/step_failure.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::int64_t max_list_bytes = 256 << 10;
/// The lengths of an error that are tried, in turn.
constexpr std::array<std::size_t, 4> error_lengths{4000, 1000, 200, 60};

/// An error starts with how its job ended, and a traceback ends with its cause.
std::string without_middle(std::string_view error, std::size_t max_bytes) {
  if (error.size() <= max_bytes) return std::string(error);
  const std::size_t tail = utf8_prefix(error, error.size() - max_bytes * 2 / 3).size();
  return std::string(utf8_prefix(error, max_bytes / 3)).append("...").append(error.substr(tail));
}

struct FailureList {
  std::string text = "[";
  std::size_t count = 0;
};

/// As many of the first `max_count` as fit.
FailureList list_within(const std::vector<StepFailure>& failures, std::size_t max_count, std::size_t error_bytes,
                        std::int64_t room) {
  FailureList list;
  for (; list.count < max_count; ++list.count) {
    const StepFailure& failure = failures[list.count];
    const std::string entry = JsonObject()
                                  .add("index", failure.index)
                                  .add(failure.run ? "run" : "job", failure.run ? failure.run : failure.job)
                                  .add("error", without_middle(failure.error, error_bytes))
                                  .text();
    const std::string_view comma = list.count > 0 ? "," : "";
    if (std::ssize(list.text) + std::ssize(comma) + std::ssize(entry) + 1 > room) break;
    list.text.append(comma).append(entry);
  }
  list.text += ']';
  return list;
}

}  // namespace

std::optional<std::string> failure_list(const std::vector<StepFailure>& failures, std::int64_t room) {
  if (room < 2) return std::nullopt;
  const std::size_t wanted = std::min(failures.size(), max_listed_failures);
  FailureList list;
  for (const std::size_t error_bytes : error_lengths) {
    list = list_within(failures, wanted, error_bytes, std::min(room / 2, max_list_bytes));
    if (list.count == wanted) return list.text;
  }
  return list.count > 0 ? list.text : list_within(failures, 1, error_lengths.back(), room).text;
}

}  // namespace queue
