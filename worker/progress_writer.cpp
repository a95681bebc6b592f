#include "worker/progress_writer.hpp"

namespace queue {

void ProgressWriter::note(const std::string& job, std::string progress) {
  unsent_[job] = std::move(progress);
  if (is_idle_) write();
}

void ProgressWriter::forget(const std::string& job) {
  unsent_.erase(job);
  under_way_.erase(job);
}

void ProgressWriter::write() {
  constexpr std::size_t jobs_a_call = 100;
  constexpr Duration between_calls = 250ms;
  is_idle_ = unsent_.empty();
  if (is_idle_) return;
  std::vector<std::string> arguments = caller_;
  while (!unsent_.empty() && under_way_.size() < jobs_a_call) {
    const auto next = unsent_.upper_bound(last_sent_);
    const auto sent = under_way_.insert(unsent_.extract(next != unsent_.end() ? next : unsent_.begin())).position;
    arguments.push_back(last_sent_ = sent->first);
    arguments.push_back(sent->second);
  }
  link_.call("progress", arguments, [this, between_calls](const StoreReply& reply) {
    // A merge keeps what a job has said since.
    if (reply.error) unsent_.merge(under_way_);
    under_way_.clear();
    pause_.after(between_calls, [this] { write(); });
  });
}

}  // namespace queue
