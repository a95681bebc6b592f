#include "jobs/operations.hpp"

#include <map>
#include <utility>

namespace queue {
namespace {

/// Asks for the next page of the jobs in one state.
struct PageRequest : JobFilter {
  std::optional<std::string> before;  ///< an id
  std::string cursor;
};
BOOST_DESCRIBE_STRUCT(PageRequest, (JobFilter), (before, cursor))

BulkCount act_on_all(Client& client, std::string_view function, JobFilter filter) {
  PageRequest page{std::move(filter)};
  BulkCount count;
  do {
    const auto reply = client.call_once(function, {encode_json(page)});
    page.cursor = reply.at(0);
    page.before = reply.at(1);
    count.done += std::stoll(reply.at(2));
    count.left += std::stoll(reply.at(3));
  } while (!page.cursor.empty());
  return count;
}

}  // namespace

JobDetails inspect_job(Client& client, const std::string& id) {
  auto reply = client.call("inspect", {id});
  JobDetails job{.view = parse_job_view(reply.at(0)), .payload = std::move(reply.at(1))};
  if (reply.size() > 2) job.result = std::move(reply[2]);
  return job;
}

std::optional<JobDetails> job_answer(Client& client, const std::string& id) {
  auto reply = client.call("answer", {id});
  if (reply.empty()) return std::nullopt;
  JobDetails job{.view = parse_job_view(reply[0])};
  if (job.view.state == "succeeded") job.result = std::move(reply.at(1));
  return job;
}

void forget_answer(Client& client, const std::string& id) { client.call_once("forget", {id}); }

std::vector<JobView> newest_dead_jobs(Client& client, const std::string& before) {
  std::vector<JobView> jobs;
  for (const auto& part : client.call("newest_dead", {before})) jobs.push_back(parse_job_view(part));
  return jobs;
}

std::vector<JobView> list_jobs(Client& client, const JobFilter& filter, std::size_t max_jobs) {
  std::map<std::string, JobView> oldest;
  PageRequest page{filter};
  for (const auto state : job_states) {
    if (filter.state && filter.state != state) continue;
    page.state = state;
    do {
      const auto reply = client.call("list", {encode_json(page)});
      page.cursor = reply.at(0);
      for (std::size_t at = 1; at < reply.size(); ++at) {
        auto job = parse_job_view(reply[at]);
        oldest[job.id] = job;
        if (oldest.size() > max_jobs) oldest.erase(std::prev(oldest.end()));
      }
      if (oldest.size() == max_jobs) page.before = oldest.rbegin()->first;
    } while (!page.cursor.empty());
  }
  std::vector<JobView> jobs;
  jobs.reserve(oldest.size());
  while (!oldest.empty()) jobs.push_back(std::move(oldest.extract(oldest.begin()).mapped()));
  return jobs;
}

void retry_job(Client& client, const std::string& id) { client.call_once("retry", {id}); }

std::string cancel_job(Client& client, const std::string& id) { return client.call_once("cancel", {id}).at(0); }

BulkCount retry_dead_jobs(Client& client, const std::optional<std::string>& queue) {
  return act_on_all(client, "retry_all", {.state = "dead", .queue = queue});
}

BulkCount purge_jobs(Client& client, const std::string& state, const std::optional<std::string>& queue) {
  return act_on_all(client, "purge", {.state = state, .queue = queue});
}

bool set_pause(Client& client, const PauseTarget& target, std::optional<Duration> span) {
  const auto account = (target.is_queue ? 'q' : 'g') + target.name;
  return client.call_once("pause", {account, span ? std::to_string(whole_ms(*span)) : "forever"}).at(0) == "1";
}

}  // namespace queue
