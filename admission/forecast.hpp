// What each handler process is expected to need: a pure reading of the host's state at one moment.
#pragma once

#include <map>

#include "admission/host_state.hpp"
#include "admission/need.hpp"

namespace queue {

class Forecast {
 public:
  Forecast(const HostState& host_state, Instant now);

  /// The process may be one of the host's, or a copy with other jobs. An idle one needs what it holds.
  [[nodiscard]] Need of(const TrackedProcess& tracked) const;
  /// Of all the host's processes.
  [[nodiscard]] const Need& total() const { return total_; }
  /// What a warm process holds without its jobs, or will once it has booted.
  [[nodiscard]] Bytes base_of(const TrackedProcess& tracked) const;
  /// What `jobs` more jobs usually add to a process that runs several at once.
  [[nodiscard]] Bytes shares_of(const TrackedProcess& tracked, int jobs) const;

 private:
  /// What a handler's running jobs show, which its profile does not have yet.
  struct Live {
    Bytes steady_peak;
    Bytes rising_peak;
    Instant steady_since = Instant::max();
    RecentSizes::Job largest;  ///< of those that have their process to themselves
  };

  void note_live(const TrackedProcess& tracked);
  [[nodiscard]] Live live_of(std::size_t handler) const;
  [[nodiscard]] Bytes unmeasured_peak(std::size_t handler) const;
  [[nodiscard]] Need of_sole_job(const TrackedProcess& tracked) const;
  [[nodiscard]] Need of_shares(const TrackedProcess& tracked, int jobs) const;
  [[nodiscard]] Need by_profile(const TrackedProcess& tracked, int jobs) const;

  const HostState& host_state_;
  Instant now_;
  std::map<std::size_t, Live> live_;  ///< by handler
  Bytes guess_;                       ///< for a process of an unknown handler
  Need total_;
};

}  // namespace queue
