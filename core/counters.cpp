#include "core/counters.hpp"

#include <algorithm>

namespace queue {

void Histogram::add(Duration span) {
  span = std::max(span, 0us);
  buckets.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, span) - bounds.begin())).add();
  sum_us.add(span.count());
}

Spans Histogram::total() const {
  Spans spans{.sum = Duration(sum_us.value())};
  for (const Count& bucket : buckets) spans.count += bucket.value();
  return spans;
}

}  // namespace queue
