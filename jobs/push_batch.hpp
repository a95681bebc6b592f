// Jobs that go to the store in one call.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "jobs/new_job.hpp"
#include "store/client.hpp"

namespace queue {

struct Pushed {
  std::vector<std::string> ids;  ///< of the accepted jobs, which are the first of the batch
  std::vector<bool> duplicates;  ///< for each id, whether its job was there already, by a unique or debounce key
  std::string refusal;           ///< why the store refused the next job; empty if it refused none
};

// These are ROUTE and TERMS of the store's `push_batch`.
[[nodiscard]] std::string route_of(const NewJob& job);
[[nodiscard]] std::string terms_text_of(const PushOptions& options);

class PushBatch {
 public:
  void add(NewJob job);
  /// True once more jobs would make the call hold Redis for too long.
  [[nodiscard]] bool full() const;
  [[nodiscard]] bool empty() const { return arguments_.empty(); }
  /// Makes one call. If the jobs need many new lanes the store takes only the first, and the rest stay in the batch.
  /// A refusal empties it.
  [[nodiscard]] Pushed push(Client& client);

 private:
  void begin_run(NewJob job);
  /// Removes the first runs, which have so many jobs.
  void drop_runs(std::size_t jobs);

  Parts arguments_;
  /// Consecutive jobs that differ only in their payloads are one run. The store gathers each lane's runs.
  NewJob run_;
  std::size_t count_at_ = 0;                 ///< the argument that counts the payloads of `run_`
  std::unordered_set<std::string> counted_;  ///< the names of the lanes and lane sets that are in `work_us_`
  std::size_t bytes_ = 0;
  std::size_t work_us_ = 0;
};

}  // namespace queue
