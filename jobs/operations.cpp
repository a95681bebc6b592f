#include "jobs/operations.hpp"

#include <utility>

namespace queue {

JobDetails inspect_job(Client& client, const std::string& id) {
  auto reply = client.call("inspect", {id});
  JobDetails job{.view = parse_job_view(reply.at(0)), .payload = std::move(reply.at(1))};
  if (reply.size() > 2) job.result = std::move(reply[2]);
  return job;
}

std::optional<JobDetails> job_answer(Client& client, const std::string& id,
                                     const std::function<void(std::string_view)>& on_progress) {
  auto reply = client.call("answer", {id});
  if (reply.size() == 1 && on_progress) on_progress(reply[0]);
  if (reply.size() < 2) return std::nullopt;
  JobDetails job{.view = parse_job_view(reply[0])};
  if (job.view.state == "succeeded") job.result = std::move(reply.at(1));
  return job;
}

void forget_answer(Client& client, const std::string& id) { client.call_once("forget", {id}); }

void retry_job(Client& client, const std::string& id) { client.call_once("retry", {id}); }

std::string cancel_job(Client& client, const std::string& id) { return client.call_once("cancel", {id}).at(0); }

void purge_job(Client& client, const std::string& id) { client.call_once("purge_job", {id}); }

bool set_pause(Client& client, const PauseTarget& target, std::optional<Duration> span) {
  const auto account = (target.is_queue ? 'q' : 'g') + target.name;
  return client.call_once("pause", {account, span ? std::to_string(whole_ms(*span)) : "forever"}).at(0) == "1";
}

}  // namespace queue
