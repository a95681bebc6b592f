// What an operator sees of jobs, and does to them. A job that is not found or is in the wrong state is a StoreError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/job_view.hpp"
#include "store/client.hpp"

namespace queue {

struct JobFilter {
  std::optional<std::string> state;
  std::optional<std::string> queue;
  std::optional<std::string> after;  ///< an id; ids sort by age
  std::optional<std::string> run;
  std::optional<std::string> step;
};
BOOST_DESCRIBE_STRUCT(JobFilter, (), (state, queue, after, run, step))

[[nodiscard]] JobDetails inspect_job(Client& client, const std::string& id);

/// The outcome of a job that was pushed as `awaited`, without its payload; nothing while the job is unfinished.
[[nodiscard]] std::optional<JobDetails> job_answer(Client& client, const std::string& id);
/// Lets the store drop the answer.
void forget_answer(Client& client, const std::string& id);

/// A page of dead jobs, newest first, that are older than the id `before`. An empty id sets no bound.
[[nodiscard]] std::vector<JobView> newest_dead_jobs(Client& client, const std::string& before);

/// The oldest jobs that match, oldest first. `max_jobs` is at least 1.
[[nodiscard]] std::vector<JobView> list_jobs(Client& client, const JobFilter& filter, std::size_t max_jobs);

void retry_job(Client& client, const std::string& id);

/// Returns the state that the job was in.
std::string cancel_job(Client& client, const std::string& id);

struct BulkCount {
  std::int64_t done = 0;
  std::int64_t left = 0;  ///< dead jobs whose unique key another job has
};

// Bulk actions spare the jobs that are pushed after they begin.
BulkCount retry_dead_jobs(Client& client, const std::optional<std::string>& queue);
BulkCount purge_jobs(Client& client, const std::string& state, const std::optional<std::string>& queue);

struct PauseTarget {
  bool is_queue = true;  ///< else a group
  std::string name;
};

/// Pauses the target for `span`, or without one until it is resumed. A span of 0 resumes it. Returns whether the target
/// was paused before.
bool set_pause(Client& client, const PauseTarget& target, std::optional<Duration> span);

}  // namespace queue
