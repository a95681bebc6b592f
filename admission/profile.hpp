// What a handler's recent jobs have needed. It is plain data, so that it can live in shared memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "admission/recent_sizes.hpp"
#include "core/units.hpp"

namespace queue {

/// The largest of recent values. One that is not nearly matched within `lifetime` more gives way to the next largest.
struct FadingPeak {
  static constexpr int lifetime = 20;

  Bytes peak;
  Bytes runner_up;  ///< since the peak was last seen
  int age = 0;

  void add(Bytes value);
};

struct Profile {
  std::int64_t jobs = 0;  ///< how many have been timed
  FadingPeak memory;      ///< of the whole process tree; zero until measured
  double duration_s = 0;  ///< moving averages
  double cpu_s = 0;
  double cpu_share = 0;  ///< of a core; see admission/cpu_watch.hpp
  Bytes base;            ///< what a warm process holds without its jobs
  RecentSizes sizes;     ///< what jobs added to the base
  Bytes declared;        ///< a moving average of what pushes declared, which only sizes the pool

  void add_declared(Bytes size) { declared += declared == Bytes{} ? size : (size - declared) / 8; }
  /// `count` jobs took this long each, on average.
  void add_times(std::int64_t count, double each_duration_s, double each_cpu_s);

  [[nodiscard]] std::optional<Bytes> peak() const;
  /// The mean size of a process with one job.
  [[nodiscard]] std::optional<Bytes> usual() const;
  [[nodiscard]] std::optional<Duration> duration() const;
};

/// For `queue status`, with null for what has not been measured.
[[nodiscard]] std::string profile_json(const Profile& profile);
/// The same with each recent size, so that the next supervisor goes on from them.
[[nodiscard]] std::string stored_profile_json(const Profile& profile);
[[nodiscard]] Profile parse_profile(std::string_view json);

}  // namespace queue
