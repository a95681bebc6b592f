#include "jobs/push_batch.hpp"

#include <utility>

#include "jobs/job_view.hpp"

namespace queue {
namespace {

// Roughly the time that Redis takes for each.
constexpr std::size_t plain_job_us = 4;
constexpr std::size_t delayed_job_us = 13;
constexpr std::size_t job_description_us = 100;
constexpr std::size_t max_batch_us = 4000;
constexpr std::size_t max_batch_bytes = std::size_t{1} << 20;

/// OPTIONS of `push_batch`.
struct JobDescription : PushOptions {
  std::string handler;
};
BOOST_DESCRIBE_STRUCT(JobDescription, (PushOptions), (handler))

}  // namespace

void PushBatch::add(NewJob job) {
  auto payload = std::exchange(job.payload, {});
  if (arguments_.empty() || job.handler != described_.handler || job.options != described_.options) {
    described_ = std::move(job);
    arguments_.push_back(encode_json(JobDescription{described_.options, described_.handler}));
    count_at_ = arguments_.size();
    arguments_.emplace_back();
    work_us_ += job_description_us;
  }
  bytes_ += payload.size();
  work_us_ += described_.options.delay ? delayed_job_us : plain_job_us;
  arguments_.push_back(std::move(payload));
  arguments_[count_at_] = std::to_string(arguments_.size() - count_at_ - 1);
}

bool PushBatch::full() const { return work_us_ >= max_batch_us || bytes_ >= max_batch_bytes; }

Pushed PushBatch::push(Client& client) {
  if (arguments_.empty()) return {};
  const auto reply = client.call_once_replicated("push_batch", std::exchange(*this, {}).arguments_);
  Pushed pushed{.refusal = reply.at(1)};
  for (std::size_t at = 0; at < reply[0].size(); at += job_id_bytes) {
    pushed.ids.push_back(reply[0].substr(at, job_id_bytes));
  }
  return pushed;
}

}  // namespace queue
