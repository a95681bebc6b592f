// What an operator sees of a job, and does to it. A job that is not found or is in the wrong state is a StoreError.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "jobs/job_view.hpp"
#include "store/client.hpp"

namespace queue {

[[nodiscard]] JobDetails inspect_job(Client& client, const std::string& id);

/// The outcome of a job that was pushed as `awaited`, without its payload; nothing while the job is unfinished.
/// Until then `on_progress` gets the JSON of its progress, if it has any.
[[nodiscard]] std::optional<JobDetails> job_answer(Client& client, const std::string& id,
                                                   const std::function<void(std::string_view)>& on_progress = {});
/// Lets the store drop the answer.
void forget_answer(Client& client, const std::string& id);

void retry_job(Client& client, const std::string& id);

/// Returns the state that the job was in.
std::string cancel_job(Client& client, const std::string& id);

/// Deletes the job, and ends it first if it is running.
void purge_job(Client& client, const std::string& id);

struct PauseTarget {
  bool is_queue = true;  ///< else a group
  std::string name;
};

/// Pauses the target for `span`, or without one until it is resumed. A span of 0 resumes it. Returns whether the target
/// was paused before.
bool set_pause(Client& client, const PauseTarget& target, std::optional<Duration> span);

}  // namespace queue
