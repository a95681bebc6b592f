#include "worker/store_session.hpp"

#include "core/typed_json.hpp"
#include "probe/host_name.hpp"
#include "store/library.hpp"
#include "store/witness.hpp"

namespace queue {
namespace {

std::vector<Job> jobs_in(const ClaimAnswer& answer, std::vector<std::string>& parts, SharedStates& states) {
  std::vector<Job> jobs;
  jobs.reserve(parts.size() - 1);
  std::size_t next = 1;
  const Duration store_time = answer.time.empty() ? 0us : answer.time.at(0) * 1s + answer.time.at(1) * 1us;
  const Instant now = Clock::now();
  for (const ClaimedBatch& said : answer.batches) {
    const auto batch = std::make_shared<const Batch>(
        Batch{said.queue, said.handler, said.group.value_or(""), said.tag, said.limited, now, store_time});
    for (int left = said.count; left > 0; --left) {
      Job& job = jobs.emplace_back(job_from_entry(std::move(parts.at(next++)), batch));
      if (job.payload_follows) job.payload = std::move(parts.at(next++));
      if (!job.state_name.empty()) states.attach(job, parts, next);
    }
  }
  return jobs;
}

}  // namespace

void StoreSession::connect(const RedisConfig& redis) {
  link_.emplace(loop_, redis, store_library(), LinkOptions{.starts_private_store = false});
  lease_ = redis.lease;
}

void StoreSession::exchange(ExchangeRequest request, std::span<const JobOutcome> ended) {
  if (request.claim) request.claim->states = states_.offer();
  request.restarted_at = restarted_at_;
  request.clock = monotonic_ms();
  std::string text;
  link_.value().call_with_views("exchange", arguments_of(std::move(request), ended, text), [this](StoreReply reply) {
    if (reply.error) return machine_.on_call_failed(*reply.error, Clock::now());
    const auto answer = decode_json<ExchangeReply>(reply.parts.at(0));
    if (answer.restart) {
      restarted_at_ = answer.restart->at;
      on_restart_(*answer.restart);
    }
    machine_.on_exchanged(answer, jobs_in(answer, reply.parts, states_));
    after_reply_();
  });
}

void StoreSession::recover(const RecoverRequest& request, std::vector<std::string> held) {
  // If Redis has gone back to an earlier state, a run may reach the same step again with another state.
  states_ = {};
  RecoverRequest with_host = request;
  with_host.host = host_name();
  link_.value().call("recover", arguments_of(with_host, std::move(held)), [this](const StoreReply& reply) {
    if (reply.error) return machine_.on_call_failed(*reply.error, Clock::now());
    machine_.on_recovered(decode_json<RecoverReply>(reply.parts.at(0)), Clock::now());
    after_reply_();
  });
}

}  // namespace queue
