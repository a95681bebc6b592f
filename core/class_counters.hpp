// What a pool has done of each class of a framework's jobs. Like Counters, it starts as zeroed shared memory.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "core/by_name.hpp"
#include "core/counters.hpp"

namespace queue {

struct ClassTally {
  /// Those that a worker sees. In the order of OutcomeKind, which indexes `outcomes`.
  static constexpr std::array outcome_kinds{OutcomeKind::succeeded, OutcomeKind::failed, OutcomeKind::dead,
                                            OutcomeKind::later, OutcomeKind::interrupted};

  std::array<Count, outcome_kinds.size()> outcomes;
  Histogram running;

  [[nodiscard]] const Count& ended(OutcomeKind kind) const { return outcomes.at(static_cast<std::size_t>(kind)); }
};

struct NamedClassTally {
  std::string_view handler;
  std::string_view job_class;
  const ClassTally* tally = nullptr;
};

/// Classes come from messages, so their number is bounded: those that find no room share one tally.
class ClassCounters {
 public:
  static constexpr std::size_t max_classes = 500;
  static constexpr std::size_t max_name_bytes = 256;
  /// As the handler and the class of the shared tally.
  static constexpr std::string_view rest_name = "*";

  /// Needs no lock. Returns nullptr for a class that must be added first. `handler` is an index, as in Counters.
  [[nodiscard]] ClassTally* find(std::size_t handler, std::string_view job_class);
  /// The same, and adds the class if it is new. Only one caller at a time, who may die at any point.
  [[nodiscard]] ClassTally& find_or_add(std::size_t handler, std::string_view job_class);

  /// The classes of those handlers in the order in which they came, and then the rest if there are any.
  [[nodiscard]] std::vector<NamedClassTally> list(const ByName<std::size_t>& handlers) const;

 private:
  struct Entry {
    std::size_t handler;
    std::size_t name_size;
    std::array<char, max_name_bytes> name_bytes;
    ClassTally tally;

    [[nodiscard]] std::string_view name() const { return {name_bytes.data(), name_size}; }
  };
  /// One more than an entry's index, or 0.
  using Slot = std::atomic<std::uint16_t>;

  /// The slot that has the class, or else the empty one where it belongs, with its value.
  [[nodiscard]] std::pair<Slot*, std::size_t> probe(std::size_t handler, std::string_view job_class);

  std::atomic<std::size_t> size_;
  std::array<Slot, 2 * max_classes> slots_;  ///< a hash table of the entries
  ClassTally rest_;
  std::array<Entry, max_classes> entries_;
};

}  // namespace queue
