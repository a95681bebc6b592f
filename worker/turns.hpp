// How much a worker takes at once, from which queue first, and when it lets another handler go: pure decisions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/protocol.hpp"

namespace queue {

/// A job that has been taken and has not started by then is given back.
inline constexpr Duration longest_hold = 100ms;

struct Appetite {
  int free_slots = 0;
  int concurrency = 1;
  std::optional<int> turn_left;  ///< under a `throughput` that the operator has set
  std::optional<Duration> duration;
};

/// How many jobs to ask for: what can start now, and for a quick handler what will start within moments.
[[nodiscard]] int decide_take(const Appetite& appetite);

/// The order in which to try the queues of `--queue`.
class QueueOrder {
 public:
  explicit QueueOrder(const std::vector<QueueWeight>& queues);

  [[nodiscard]] bool is_all() const { return queues_.empty(); }
  [[nodiscard]] bool is_strict() const { return !is_all() && queues_.front().weight == 0; }
  [[nodiscard]] std::vector<std::string> names() const;
  void served(const std::string& name, int count);

 private:
  struct Place {
    std::string name;
    int weight = 0;
    double due = 0;  ///< each job moves a queue back by the inverse of its weight
  };
  std::vector<Place> queues_;
};

/// A worker's run of jobs of one handler.
class Turn {
 public:
  /// What is left of a `throughput` that the operator has set.
  [[nodiscard]] std::optional<int> left(const std::string& handler, std::optional<int> throughput) const;
  /// Whether even an idle worker stays with the handler.
  [[nodiscard]] bool continues(std::optional<int> throughput) const { return taken_ > 0 && taken_ < throughput; }
  /// Whether a busy worker should take nothing while another handler's job goes first.
  [[nodiscard]] bool is_spent(std::optional<int> throughput, int concurrency) const;
  [[nodiscard]] const std::string& handler() const { return handler_; }

  void took(const std::string& handler, int count, std::optional<int> throughput, bool rival_waits);
  void end() { taken_ = 0; }

 private:
  std::string handler_;
  int taken_ = 0;
};

}  // namespace queue
