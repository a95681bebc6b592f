#include "worker/turns.hpp"

#include <algorithm>

namespace queue {
namespace {

constexpr Duration automatic_turn = 8ms;
constexpr std::int64_t largest_claim = 512;
// Letting a warm process run empty for another handler wastes its slots, so that is not done after every few jobs.
constexpr int fills_a_turn = 4;

}  // namespace

int decide_take(const Appetite& appetite) {
  std::int64_t take = appetite.free_slots;
  if (appetite.duration) {
    const Duration turn = appetite.turn_left ? longest_hold * 3 / 4 : automatic_turn;
    const std::int64_t rounds = turn / std::max(*appetite.duration, 1us);
    if (rounds > 1) take = rounds * appetite.concurrency;
  }
  return static_cast<int>(std::min({take, largest_claim, std::int64_t{appetite.turn_left.value_or(largest_claim)}}));
}

QueueOrder::QueueOrder(const std::vector<QueueWeight>& queues) {
  for (const auto& [name, weight] : queues) queues_.push_back({name, weight, weight > 0 ? 0.5 / weight : 0});
  std::ranges::stable_sort(queues_, std::less(), &Place::due);
}

std::vector<std::string> QueueOrder::names() const {
  std::vector<std::string> names;
  names.reserve(queues_.size());
  for (const Place& place : queues_) names.push_back(place.name);
  return names;
}

void QueueOrder::served(const std::string& name, int count) {
  const auto served = std::ranges::find(queues_, name, &Place::name);
  if (served == queues_.end() || is_strict()) return;
  // Those before it had nothing to give, and save up no credit for that.
  for (auto skipped = queues_.begin(); skipped != served; ++skipped) skipped->due = served->due;
  served->due += static_cast<double>(count) / served->weight;
  std::ranges::stable_sort(queues_, std::less(), &Place::due);
}

std::optional<int> Turn::left(const std::string& handler, std::optional<int> throughput) const {
  return handler == handler_ && continues(throughput) ? *throughput - taken_ : throughput;
}

bool Turn::is_spent(std::optional<int> throughput, int concurrency) const {
  return taken_ >= throughput.value_or(concurrency > 1 ? fills_a_turn * concurrency : 0);
}

void Turn::took(const std::string& handler, int count, std::optional<int> throughput, bool rival_waits) {
  // An automatic turn counts only what was taken while another handler waited.
  if (handler != handler_ || (throughput ? taken_ >= *throughput : !rival_waits)) taken_ = 0;
  handler_ = handler;
  taken_ += count;
}

}  // namespace queue
