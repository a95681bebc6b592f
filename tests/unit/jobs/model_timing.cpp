// Order keys, debounce keys and expiry, from the rules in docs/timing.md.
#include <algorithm>

#include "tests/unit/jobs/model.hpp"

namespace queue::rig {
namespace {

bool share_a_key(const Push& one, const Push& other) {
  if (!one.order.empty()) return one.order == other.order;
  return !one.debounce.empty() && one.debounce == other.debounce && one.handler == other.handler &&
         one.group == other.group;
}

std::pair<std::string, std::string> debounce_key_of(const Push& push) {
  return {push.handler, push.group + '\n' + push.debounce};
}

bool keeps_its_place(const Job& job) {
  return job.unfinished() || job.lease || (job.state == "dead" && !job.push.order.empty());
}

bool are_of_a_kind(const std::optional<std::int64_t>& one, const std::optional<std::int64_t>& other) {
  return one.has_value() == other.has_value() && (one == 0) == (other == 0);
}

bool have_the_same_limits(const Push& one, const Push& other) {
  return one.queue == other.queue && one.provider == other.provider && one.limit == other.limit &&
         are_of_a_kind(one.cost, other.cost) && are_of_a_kind(one.tokens, other.tokens);
}

}  // namespace

const Job* Model::last_with_key_of(const Push& push, const std::string& before) const {
  const Job* last = nullptr;
  for (const auto& [id, job] : jobs_) {
    if (id < before && share_a_key(push, job.push) && keeps_its_place(job)) last = &job;
  }
  return last;
}

bool Model::is_held(const Job& job) const {
  return share_a_key(job.push, job.push) && last_with_key_of(job.push, job.id) != nullptr;
}

bool Model::has_expired(const Job& job) const { return job.deadline && *job.deadline <= rig_.now(); }

void Model::set_deadline(Job& job, const Push& push) {
  job.deadline = push.expires > 0 ? std::optional(rig_.now() + push.expires) : std::nullopt;
}

void Model::expire_if_due(Job& job) {
  if (job.unfinished() && job.state != "running" && has_expired(job)) finish(job, "cancelled");
}

bool Model::debounced(const Push& push, const std::string& id) {
  if (push.debounce.empty()) return false;
  if (!id.empty()) last_payloads_[debounce_key_of(push)] = id;
  const Job* last = last_with_key_of(push);
  if (last == nullptr || last->lease || last->has_started || !have_the_same_limits(push, last->push)) return false;
  expect(id == last->id, "a push did not replace the payload of " + last->id);
  Job& job = jobs_.at(id);
  job.push.payload = push.payload;
  job.push.cost = push.cost;
  job.push.tokens = push.tokens;
  if (push.max_delay) job.push.max_delay = push.max_delay;
  set_deadline(job, push);
  enqueue(job,
          std::min(push.delay, job.push.max_delay ? job.pushed_at + *job.push.max_delay - rig_.now() : push.delay));
  return true;
}

bool Model::may_start_again(const Job& job) const {
  const Push& push = job.push;
  return !has_expired(job) && (push.debounce.empty() || last_payloads_.at(debounce_key_of(push)) == job.id);
}

}  // namespace queue::rig
