// The memory that processes will hold at their peaks, as far as that can be foreseen.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/units.hpp"

namespace queue {

/// Needs add up, and their sum is surer than its parts: few of many jobs turn out large at once.
struct Need {
  /// How many standard deviations above the usual sum are kept free. The rare rest is left to shedding.
  static constexpr double deviations = 2;

  Bytes usual;
  Bytes largest;
  double variance = 0;  ///< in bytes squared

  [[nodiscard]] static Need exactly(Bytes size) { return {size, size}; }

  [[nodiscard]] Need operator+(const Need& other) const {
    return {usual + other.usual, largest + other.largest, variance + other.variance};
  }
  [[nodiscard]] Need operator-(const Need& other) const {
    return {usual - other.usual, largest - other.largest, std::max(0.0, variance - other.variance)};
  }
  Need& operator+=(const Need& other) { return *this = *this + other; }

  /// What is set aside for this need.
  [[nodiscard]] Bytes reserved() const {
    return std::min(largest, usual + Bytes{std::llround(deviations * std::sqrt(variance))});
  }
};

}  // namespace queue
