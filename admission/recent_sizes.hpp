// The sizes of a handler's recent jobs. It is plain data, so that it can live in shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "core/units.hpp"

namespace queue {

class RecentSizes {
 public:
  /// Enough to hold a few of a size that one job in twenty has.
  static constexpr std::size_t capacity = 64;

  struct Job {
    Bytes size;
    Duration pause{};  ///< the longest that the job went without growing, before it grew again
    int at_once = 1;   ///< so many shared a process with this `size` each, which outdates a larger one from fewer
  };

  /// A job that has ended by itself.
  void add(const Job& job);
  /// A job that was ended for memory, and so shows only that it needs at least so much.
  void add_cut_short(Bytes size);

  /// In no order.
  [[nodiscard]] std::span<const Job> jobs() const { return std::span(jobs_).first(std::min(added_, capacity)); }
  /// `age` 0 is the latest of `jobs`.
  [[nodiscard]] const Job& at_age(std::size_t age) const { return jobs_.at((added_ - 1 - age) % capacity); }
  [[nodiscard]] std::optional<Bytes> mean() const;
  /// Zero if there are no jobs.
  [[nodiscard]] Bytes largest() const;
  /// The size that most of the last few jobs have reached, if that is well above the mean: the load has changed, and
  /// earlier jobs are no guide. One outlier cannot cause this. Otherwise zero.
  [[nodiscard]] Bytes surge() const;

 private:
  std::array<Job, capacity> jobs_{};
  std::size_t added_ = 0;
  std::array<Bytes, 5> latest_{};  ///< the latest first, with those that were cut short
};

}  // namespace queue
