#include "jobs/waiting_jobs.hpp"

#include <algorithm>

namespace queue {
namespace {

constexpr std::size_t max_queues_counted = 32;

WaitingJobs waiting_jobs_of(const WaitingCount& count, const WaitFacts& oldest) {
  WaitingJobs waiting{count, oldest.job.queue, oldest.job.handler, explain(oldest), oldest.suspects || oldest.alone};
  if (const auto& obstacle = oldest.obstacle) {
    waiting.setting = obstacle->by;
    waiting.max = obstacle->max;
    waiting.window = obstacle->window;
    if (obstacle->setting == Obstacle::Setting::budget || obstacle->setting == Obstacle::Setting::token_rate)
      waiting.needs = obstacle->needs;
  }
  return waiting;
}

}  // namespace

std::vector<WaitingJobs> count_waiting_jobs(Client& client, const std::vector<QueueStatus>& queues) {
  std::vector<const QueueStatus*> longest;
  for (const auto& queue : queues) {
    if (queue.waiting > 0) longest.push_back(&queue);
  }
  std::ranges::stable_sort(longest, std::greater(), &QueueStatus::waiting);
  longest.resize(std::min(longest.size(), max_queues_counted));

  std::vector<WaitingJobs> all;
  for (const QueueStatus* queue : longest) {
    const Parts reply = client.call("backlog", {queue->name});
    for (std::span<const std::string> rest = reply; !rest.empty();) {
      const auto count = decode_json<WaitingCount>(rest.front());
      all.push_back(waiting_jobs_of(count, parse_wait_facts(rest.subspan(1, count.parts))));
      rest = rest.subspan(1 + count.parts);
    }
  }
  std::ranges::stable_sort(all, std::greater(), &WaitingJobs::jobs);
  return all;
}

JsonObject to_json(const WaitingJobs& waiting) {
  JsonObject json;
  json.add("queue", waiting.queue).add("handler", waiting.handler).add("jobs", waiting.jobs);
  json.add("is_estimate", waiting.is_estimate).add("waited_ms", waiting.waited.count());
  json.add("accounts", waiting.accounts).add("blockers", typed_json::write(waiting.blockers));
  return json.add("oldest", to_json(waiting.why));
}

}  // namespace queue
