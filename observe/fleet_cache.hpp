// The latest view of the fleet. However many clients ask, one reading serves them all.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "observe/fleet_view.hpp"
#include "observe/reader.hpp"

namespace queue {

class FleetCache {
 public:
  struct Seen {
    std::shared_ptr<const FleetView> view;  ///< null while the store does not answer
    std::string error;                      ///< and why
  };
  using OnSeen = std::function<void(const Seen&)>;

  FleetCache(EventLoop& loop, Reader& reader) : reader_(reader), patience_(loop) {}

  /// Answers at once if its view is fresh, and soon even if the store hangs.
  void get(std::shared_ptr<const Config> config, OnSeen on_seen);
  /// After a change that the next view must show.
  void expire() { fresh_until_ = {}; }

 private:
  void read(std::shared_ptr<const Config> config);
  void answer_all();

  Reader& reader_;
  Timer patience_;
  Seen seen_;
  Instant fresh_until_;
  Instant usable_until_;
  bool is_reading_ = false;
  std::vector<OnSeen> askers_;
};

}  // namespace queue
