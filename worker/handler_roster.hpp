// A worker's handlers, arranged so that composing a claim takes little time however many are defined.
#pragma once

#include <functional>
#include <vector>

#include "admission/host_state.hpp"
#include "jobs/offers.hpp"
#include "worker/runners/runner.hpp"

namespace queue {

class HandlerRoster {
 public:
  void configure(const ByName<std::shared_ptr<const Handler>>& handlers);

  /// The offer for each handler. Handlers that the host has no experience of differ only in their config, so
  /// `decide` is asked about just one of those that are configured alike.
  [[nodiscard]] const std::vector<HandlerOffer>& offers(
      const HostState& host_state, const std::function<std::optional<Offer>(const Handler&)>& decide);

 private:
  struct Member {
    const Handler* handler = nullptr;
    std::size_t index = 0;  ///< the handler's, kept here so that passing over it reads no other memory
    bool starts_kind = false;
  };

  std::vector<Member> members_;       ///< those that are configured alike are next to each other
  std::vector<HandlerOffer> offers_;  ///< in the same order
  std::size_t places_ = 0;            ///< above each member's index
};

}  // namespace queue
