#include "cli/input/job_selector.hpp"

namespace queue {

std::vector<Flag> with_job_selectors(const Flag& state, const std::vector<Flag>& flags) {
  std::vector<Flag> all{state,
                        {"--queue", "Q", "Only those of this queue"},
                        {"--handler", "H", "Only those of this handler"},
                        {"--class", "NAME", "Only a framework's jobs of this class or task"},
                        {"--group", "G", "Only those that were pushed with this group"},
                        {"--error", "TEXT", "Only those whose error has this text"},
                        {"--cause", "TEXT", "Only those that `queue jobs --by error` counts under this"},
                        {"--since", "D|TIME", "Only those that ended, or else were pushed, since then"},
                        {"--until", "D|TIME", "Only those that did so before then"},
                        {"--run", "RUN", "Only those of this workflow run"},
                        {"--step", "NAME", "Only those of workflow steps with this name"}};
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

JobSelector job_selector_of(const Arguments& arguments, const std::vector<std::string_view>& states) {
  const auto time_of = [&](std::string_view flag) -> std::optional<std::int64_t> {
    const auto text = arguments.text(flag);
    if (!text) return std::nullopt;
    return naming(flag, [&] { return parse_past_time_ms(*text); });
  };
  JobSelector selector{.state = arguments.choice("--state", states),
                       .queue = arguments.name("--queue"),
                       .handler = arguments.name("--handler"),
                       .group = arguments.name("--group"),
                       .error = arguments.text("--error"),
                       .cause = arguments.text("--cause"),
                       .run = arguments.name("--run"),
                       .step = arguments.name("--step"),
                       .since_ms = time_of("--since"),
                       .until_ms = time_of("--until"),
                       .job_class = arguments.text("--class")};
  if (selector.state == "all") selector.state.reset();
  // A script's unset variable must not select every job.
  if (selector.error == "") throw InputError("--error must not be empty");
  if (selector.job_class == "") throw InputError("--class must not be empty");
  if (selector.cause == "" && selector.state != "dead")
    throw InputError("--cause must not be empty, unless with --state dead for the jobs that died with no error");
  if (selector.since_ms && selector.until_ms && *selector.since_ms >= *selector.until_ms)
    throw InputError("--since must be earlier than --until; a duration means that long ago");
  return selector;
}

}  // namespace queue
