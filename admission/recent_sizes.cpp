#include "admission/recent_sizes.hpp"

#include <algorithm>
#include <cmath>

namespace queue {

void RecentSizes::add(const Job& job) {
  jobs_.at(added_++ % capacity) = job;
  add_cut_short(job.size);
}

void RecentSizes::add_cut_short(Bytes size) {
  std::shift_right(latest_.begin(), latest_.end(), 1);
  latest_.front() = size;
}

std::optional<Bytes> RecentSizes::mean() const {
  if (added_ == 0) return std::nullopt;
  Bytes sum;
  for (const Job& job : jobs()) sum += job.size;
  return sum / std::ssize(jobs());
}

Bytes RecentSizes::largest() const { return added_ > 0 ? std::ranges::max(jobs(), {}, &Job::size).size : Bytes{}; }

Bytes RecentSizes::surge() const {
  auto latest = latest_;
  std::ranges::sort(latest);
  const Bytes median = latest.at(latest.size() / 2);
  const Bytes usual = mean().value_or(Bytes{});
  if (median <= usual) return {};
  double squares = 0;
  for (const Job& job : jobs()) squares += std::pow(static_cast<double>((job.size - usual).count), 2);
  const double deviation = std::sqrt(squares / static_cast<double>(std::max<std::size_t>(jobs().size(), 1)));
  return static_cast<double>((median - usual).count) > deviation ? median : Bytes{};
}

}  // namespace queue
