// What commands do with workflow runs. A function that changes a run also makes the moves that follow, so that what is
// read next is true even with no supervisor running.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fleet/policy.hpp"
#include "store/client.hpp"
#include "workflow/run_view.hpp"

namespace queue {

/// OPTIONS of `run_start`.
struct RunOptions {
  std::optional<std::string> idempotency_key;
  std::optional<std::string> parent;
  std::optional<std::string> job;  ///< that starts the run
  std::optional<std::string> queue;
  std::optional<std::string> group;
  std::optional<std::int64_t> priority;
  std::optional<std::string> traceparent;
  bool awaited = false;               ///< the store keeps the run, whatever the retention, until `forget_run`
  std::optional<std::string> policy;  ///< a digest, which `start_run` fills in

  static constexpr std::array json_rules{JsonRule{"awaited", "await"}};
};
BOOST_DESCRIBE_STRUCT(RunOptions, (),
                      (idempotency_key, parent, job, queue, group, priority, traceparent, awaited, policy))

struct NewRun {
  std::string workflow;
  std::string state;
  RunOptions options;
  std::optional<Policy> policy;  ///< that has the workflow's definition; else the last published one is used
};

/// Returns the run's id. Follow it with `advance_run`.
[[nodiscard]] std::string start_run(Client& client, const NewRun& run);
/// Until the run has no move to make.
void advance_run(Client& client, const std::string& id);
void forget_run(Client& client, const std::string& id);

/// With `step`, it is refused unless the run is at that step.
void signal_run(Client& client, const std::string& id, const std::string& event, const std::string& json,
                const std::optional<std::string>& step = std::nullopt);
void cancel_run(Client& client, const std::string& id);
/// With `latest` the run takes new guardrails: those in `policy` if it has the workflow, else the last published.
void retry_run(Client& client, const std::string& id, bool latest, const std::optional<Policy>& policy);
void purge_run(Client& client, const std::string& id);

/// Reads only the start of the run's state.
[[nodiscard]] RunDetails inspect_run(Client& client, const std::string& id, std::size_t max_children = 0);
[[nodiscard]] RunDetails inspect_run_with_state(Client& client, const std::string& id, std::size_t max_children = 0);

/// Oldest first, from the first past the id `after`; at most 100.
[[nodiscard]] std::vector<RunView> list_children(Client& client, const std::string& id, const std::string& after,
                                                 std::size_t max_runs);
/// The steps that the run started with, whatever the config has now.
[[nodiscard]] std::vector<StepConfig> steps_of_run(Client& client, const std::string& id);

/// Sets the run's `why`, if it waits for a job.
void explain_run(Client& client, RunDetails& run);

struct RunFilter {
  std::optional<std::string> status;
  std::optional<std::string> workflow;
  std::optional<std::string> group;
  std::optional<std::string> after;
  bool roots = false;
};
BOOST_DESCRIBE_STRUCT(RunFilter, (), (status, workflow, group, after, roots))

/// Newest first.
[[nodiscard]] std::vector<RunView> list_runs(Client& client, RunFilter filter, std::size_t max_runs);

[[nodiscard]] RunTotals run_totals(Client& client);

}  // namespace queue
