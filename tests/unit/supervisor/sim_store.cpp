#include "tests/unit/supervisor/sim_store.hpp"

#include <algorithm>

namespace queue::sim {

void Store::push(const JobPlan& plan) {
  const std::string id = "job " + std::to_string(1000 + jobs_.size());
  jobs_[id] = {plan};
  make_waiting(id);
}

/// A job that joins others in its lane causes no hint.
void Store::make_waiting(const std::string& job) {
  Record& record = jobs_.at(job);
  record.holder.reset();
  world_.trace(job, "waits for", record.plan.handler);
  std::deque<std::string>& lane = lanes_[record.plan.handler];
  lane.push_back(job);
  if (lane.size() > 1) return;
  for (const Step& on_wake : subscribers_) on_wake();
}

bool Store::is_held_by(const std::string& job, const std::string& supervisor, int worker) const {
  const auto& holder = jobs_.at(job).holder;
  return holder && holder->supervisor == supervisor && holder->worker == worker;
}

Claimable Store::waiting() const {
  Claimable counts;
  for (const auto& [handler, lane] : lanes_) counts[handler] = std::ssize(lane);
  return counts;
}

/// Returns the cursor to go on with, or "".
std::string Store::put_back(const std::string& cursor,
                            const std::function<bool(const std::string&, const WorkerCall&)>& is_due) {
  int left = 2;
  for (auto each = jobs_.upper_bound(cursor); each != jobs_.end(); ++each) {
    if (!each->second.holder || !is_due(each->first, *each->second.holder)) continue;
    make_waiting(each->first);
    if (--left == 0) return each->first;
  }
  return "";
}

JoinReply Store::join(const std::string& id, const JoinRequest& request) {
  if (!policies_.contains(request.digest)) return {JoinStatus::missing};
  const auto [member, is_new] = members_.try_emplace(id);
  if (member->second.join_number > request.number) return {JoinStatus::again};
  member->second.join_number = request.number;
  member->second.policy = request.digest;
  member->second.lease = request.lease;
  member->second.lease_ends = world_.now() + request.lease;
  return {is_new ? JoinStatus::joined : JoinStatus::updated};
}

BeatReply Store::beat(const std::string& id) {
  const auto member = members_.find(id);
  if (member == members_.end()) return {.lost = true};
  member->second.lease_ends = world_.now() + member->second.lease;
  const auto first = std::ranges::min_element(members_, {}, [](const auto& each) { return each.second.lease_ends; });
  const Duration left = elapsed(world_.now(), first->second.lease_ends);
  BeatReply reply{.next_ms = std::chrono::milliseconds(whole_ms(std::max<Duration>(left, 0s)))};
  if (left <= 0s) leave(reply.reaped.emplace(first->first));
  return reply;
}

void Store::leave(const std::string& id) {
  if (members_.erase(id) == 0) return;
  ++leases_ended_[id];
  world_.trace(id, "has its lease ended");
  for (const auto& [job, record] : jobs_) {
    if (record.holder && record.holder->supervisor == id) make_waiting(job);
  }
}

std::string Store::release(const std::string& id, const ReleaseRequest& request) {
  const auto is_gone = [&](int worker) {
    return worker < request.below && std::ranges::count(request.alive, worker) == 0;
  };
  if (const auto member = members_.find(id); member != members_.end())
    std::erase_if(member->second.last_calls, [&](const auto& each) { return is_gone(each.first); });
  return put_back(request.cursor, [&](const std::string&, const WorkerCall& holder) {
    return holder.supervisor == id && is_gone(holder.worker);
  });
}

bool Store::is_in_force(const std::string& policy) const {
  return std::ranges::any_of(members_, [&](const auto& each) { return each.second.policy == policy; });
}

SurveyReply Store::survey(const std::string& policy) {
  ++looks_;
  if (!is_in_force(policy)) return {};
  world_.trace("a survey finds", lanes_.size(), "lanes");
  return {waiting()};
}

std::pair<ExchangeReply, std::vector<std::string>> Store::exchange(const ExchangeRequest& request,
                                                                   const std::vector<JobOutcome>& ended) {
  ++looks_;
  ExchangeReply reply;
  const auto member = members_.find(request.supervisor);
  reply.recover = member == members_.end() || !member->second.last_calls.contains(request.worker) ||
                  member->second.last_calls.at(request.worker) != request.confirmed;
  if (reply.recover) return {reply, {}};
  member->second.last_calls[request.worker] = request.number;
  for (const auto& [id, outcome] : ended) {
    if (!is_held_by(id, request.supervisor, request.worker)) continue;
    if (outcome.kind == OutcomeKind::succeeded) {
      jobs_.at(id).holder.reset();
      jobs_.at(id).succeeded = true;
    } else {
      make_waiting(id);
    }
  }
  std::vector<std::string> claimed = request.claim ? claim(request, reply) : std::vector<std::string>{};
  if (request.claim) world_.trace(request.supervisor, "worker", request.worker, "claims", claimed.size());
  return {reply, claimed};
}

/// Of the lanes that are offered, takes from the one whose first job is oldest.
std::vector<std::string> Store::claim(const ExchangeRequest& request, ClaimAnswer& answer) {
  const ClaimRequest& asked = request.claim.value();
  if (!is_in_force(asked.policy)) return {};
  const auto is_offered = [&](const auto& each) { return asked.offers.contains(each.first); };
  auto lane = lanes_.end();
  for (auto each = lanes_.begin(); each != lanes_.end(); ++each) {
    if (is_offered(*each) && (lane == lanes_.end() || each->second.front() < lane->second.front())) lane = each;
  }
  if (lane == lanes_.end()) return {};
  std::vector<std::string> claimed;
  while (!lane->second.empty() && std::ssize(claimed) < asked.offers.at(lane->first).take) {
    claimed.push_back(lane->second.front());
    lane->second.pop_front();
    jobs_.at(claimed.back()).holder = WorkerCall{request.supervisor, request.worker, request.number};
  }
  if (lane->second.empty()) lanes_.erase(lane);
  answer.more = asked.peek && std::ranges::any_of(lanes_, is_offered);
  return claimed;
}

RecoverReply Store::recover(const RecoverRequest& request, const std::vector<std::string>& held) {
  const auto member = members_.find(request.supervisor);
  if (member == members_.end() || member->second.last_calls[request.worker] > request.number) return {.lost = true};
  member->second.last_calls[request.worker] = request.number;
  const std::string cursor = put_back(request.cursor, [&](const std::string& job, const WorkerCall& holder) {
    return is_held_by(job, request.supervisor, request.worker) &&
           (holder.number > request.confirmed || std::ranges::count(held, job) == 0);
  });
  if (!cursor.empty()) return {.cursor = cursor};
  RecoverReply reply;
  for (const std::string& job : held) {
    if (!is_held_by(job, request.supervisor, request.worker)) reply.taken.push_back(job);
  }
  return reply;
}

}  // namespace queue::sim
