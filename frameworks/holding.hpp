// The way from a framework's key to the store, which may be on another server, so that no step can span both.
//
//   1. A script moves a batch from the key to a holding list beside it, under a random name. While that list has a
//      batch, every pool of the store gets this one.
//   2. The store takes the messages, and notes in the same step how far it is with which batch: its *mark*.
//   3. The script drops the batch, as it fetches the next.
//
// A pool that stalls between 1 and 2 may have a batch that others have finished long ago. So it names the mark that it
// knew before it read the batch, and the store takes nothing if that has changed.
//
// Several sources may feed one store under the same keys. So a batch's name starts with one that its source keeps for
// the key, and each has its own mark.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frameworks/keys.hpp"

namespace queue {

/// A pass over the members of a sorted set that are due.
struct DuePass {
  double since = 0;  ///< Unix seconds, as the scores are
  double until = 0;
  std::int64_t skip = 0;  ///< members of other queues that it has passed
};

struct HeldBatch {
  std::string name;  ///< empty if there was nothing to take
  std::vector<std::string> messages;
  bool is_new = false;               ///< this call took it from the framework's key
  std::optional<std::int64_t> skip;  ///< for a set, if the pass must go on
  std::optional<double> next_due;
};

class Holding {
 public:
  /// `store` is the store's own name, since pools of several stores may read one source.
  Holding(const FrameworkList& list, const std::string& store);
  Holding(const HandlerConfig& handler, const FrameworkSet& set, const std::string& store);

  [[nodiscard]] const std::string& key() const { return key_; }
  /// Under which the store keeps the mark for that batch.
  [[nodiscard]] std::string mark_name(const std::string& batch) const;

  /// The command for steps 3 and 1. `done` names the batch that the store has whole, if any. It takes at most `most`.
  [[nodiscard]] std::vector<std::string> command(const std::string& done, std::int64_t most, const DuePass& pass) const;
  [[nodiscard]] static HeldBatch batch_in(std::vector<std::string> reply);

 private:
  std::string from_;
  std::string key_;
  std::string kind_;                 ///< "set", or the end of a list that has its oldest
  std::vector<std::string> queues_;  ///< to take from a set that all queues share
};

}  // namespace queue
