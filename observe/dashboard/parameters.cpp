#include "observe/dashboard/parameters.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {

void Parameters::allow_only(std::string_view known) const {
  const auto keys = split(known, ' ');
  for (const auto& [key, value] : values_) {
    if (std::ranges::count(keys, key) == 0) throw InputError(fmt::format("{} is none of: {}", excerpt(key), known));
  }
}

std::optional<std::string> Parameters::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<std::string> Parameters::name(std::string_view key) const {
  auto value = text(key);
  if (value) check_name(key, *value);
  return value;
}

std::string Parameters::required(std::string_view key) const {
  if (auto value = name(key)) return *value;
  throw InputError(fmt::format("{} is missing", key));
}

JobSelector Parameters::selector() const {
  const auto time = [&](std::string_view key) -> std::optional<std::int64_t> {
    try {
      return has(key) ? std::optional(parse_past_time_ms(required(key))) : std::nullopt;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", key, error.what()));
    }
  };
  const auto state = name("state");
  if (state && std::ranges::count(job_states, *state) == 0)
    throw InputError(fmt::format("{} is not a state of a job", excerpt(*state)));
  // A client's unset variable must not select every job.
  if (text("error") == "") throw InputError("error must not be empty");
  if (text("class") == "") throw InputError("class must not be empty");
  if (text("cause") == "" && state != "dead")
    throw InputError("cause must not be empty, unless with the state dead for the jobs that died with no error");
  return {.state = state,
          .queue = name("queue"),
          .handler = name("handler"),
          .group = name("group"),
          .error = text("error"),
          .cause = text("cause"),
          .run = name("run"),
          .step = name("step"),
          .since_ms = time("since"),
          .until_ms = time("until"),
          .job_class = text("class")};
}

JobAction Parameters::job_action() const {
  const std::string action = required("action");
  if (action == "retry") return JobAction::retry;
  if (action == "cancel") return JobAction::cancel;
  if (action == "purge") return JobAction::purge;
  throw InputError(fmt::format("{} is not retry, cancel or purge", excerpt(action)));
}

}  // namespace queue
