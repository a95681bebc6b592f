#include "worker/claim_policy.hpp"

#include <algorithm>
#include <bit>

namespace queue {
namespace {

/// Without a `throughput`, a claim takes from half of this much work to all of it.
constexpr Duration automatic_streak = 12ms;
constexpr std::int64_t largest_claim = 512;

}  // namespace

int decide_take(const TakeSnapshot& worker) {
  std::int64_t take = worker.free_slots;
  if (worker.duration) {
    const Duration span = worker.streak_left ? longest_hold * 3 / 4 : automatic_streak;
    std::int64_t rounds = span / std::max(*worker.duration, 1us);
    // Handlers of like speed then have the same offer, which keeps a claim short.
    if (!worker.streak_left) rounds = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rounds)));
    if (rounds > 1) take = rounds * worker.concurrency;
  }
  return static_cast<int>(std::min({take, largest_claim, std::int64_t{worker.streak_left.value_or(largest_claim)}}));
}

QueueOrder::QueueOrder(const std::vector<QueueWeight>& queues) {
  for (const auto& [name, weight] : queues) queues_.push_back({name, weight, weight > 0 ? 0.5 / weight : 0});
  std::ranges::stable_sort(queues_, std::less(), &Entry::due);
}

std::vector<std::string> QueueOrder::names() const {
  std::vector<std::string> names;
  names.reserve(queues_.size());
  for (const Entry& entry : queues_) names.push_back(entry.name);
  return names;
}

void QueueOrder::served(const std::string& name, int count) {
  const auto served = std::ranges::find(queues_, name, &Entry::name);
  if (served == queues_.end() || is_strict()) return;
  // The queues ahead of this one were empty, and must not save up credit while they are.
  for (auto skipped = queues_.begin(); skipped != served; ++skipped) skipped->due = served->due;
  served->due += static_cast<double>(count) / served->weight;
  std::ranges::stable_sort(queues_, std::less(), &Entry::due);
}

std::optional<int> Streak::left(const std::string& handler, std::optional<int> throughput) const {
  return handler == handler_ && continues(throughput) ? *throughput - taken_ : throughput;
}

void Streak::took(const std::string& handler, int count, std::optional<int> throughput) {
  if (handler != handler_ || !continues(throughput)) taken_ = 0;
  handler_ = handler;
  taken_ += count;
}

}  // namespace queue
