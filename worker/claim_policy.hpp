// How many jobs a worker claims at once, from which queue first, and when it moves to another handler: pure decisions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/protocol.hpp"

namespace queue {

/// A claimed job that has not started within this time is given back.
inline constexpr Duration longest_hold = 100ms;

struct TakeSnapshot {
  int free_slots = 0;
  int concurrency = 1;
  std::optional<int> streak_left;    ///< of a `throughput` that the operator has set
  std::optional<Duration> duration;  ///< of one job, once measured
};

/// How many jobs to ask for: what can start now, and for a quick handler what will start within moments.
[[nodiscard]] int decide_take(const TakeSnapshot& worker);

/// The order in which to try the queues of `--queue`.
class QueueOrder {
 public:
  explicit QueueOrder(const std::vector<QueueWeight>& queues);

  [[nodiscard]] bool is_all() const { return queues_.empty(); }
  [[nodiscard]] bool is_strict() const { return !is_all() && queues_.front().weight == 0; }
  [[nodiscard]] std::vector<std::string> names() const;
  void served(const std::string& name, int count);

 private:
  struct Entry {
    std::string name;
    int weight = 0;
    double due = 0;  ///< each job moves a queue back by the inverse of its weight
  };
  std::vector<Entry> queues_;
};

/// The jobs of one handler that a worker has taken in a row.
class Streak {
 public:
  /// What is left of a `throughput` that the operator has set.
  [[nodiscard]] std::optional<int> left(const std::string& handler, std::optional<int> throughput) const;
  /// Whether the worker stays with the handler although it could start other handlers' jobs.
  [[nodiscard]] bool continues(std::optional<int> throughput) const { return taken_ > 0 && taken_ < throughput; }
  [[nodiscard]] const std::string& handler() const { return handler_; }

  void took(const std::string& handler, int count, std::optional<int> throughput);
  void end() { taken_ = 0; }

 private:
  std::string handler_;
  int taken_ = 0;
};

/// What a worker's last fruitless search has shown. Without this, each claim that fills one handler's slots would be
/// followed by another, for slots that no job waits for.
class EmptySearch {
 public:
  void note(const Claimed& claimed) {
    if (claimed.nothing_left) last_ = claimed;
  }
  void forget() { last_.reset(); }
  /// Whether nothing can be waiting for slots other than the `full` ones. `last_prompt` is the latest wake sequence
  /// that a hint or the supervisor has caused, and not a worker's own claim.
  [[nodiscard]] bool covers_all_but(const SlotKinds& full, std::uint64_t last_prompt) const {
    return last_ && last_->wake_sequence >= last_prompt && has_all(full, last_->left_out);
  }

 private:
  std::optional<Claimed> last_;
};

}  // namespace queue
