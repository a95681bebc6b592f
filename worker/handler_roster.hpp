// A worker's handlers, arranged so that the time for composing a claim follows those in use and not all that are
// defined. A handler that the host has no experience of gets the same offer as any other that is configured like it.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "admission/host_state.hpp"
#include "jobs/offers.hpp"
#include "worker/runners/runner.hpp"

namespace queue {

class HandlerRoster {
 public:
  using Decide = std::function<std::optional<Offer>(const Handler&)>;

  void configure(const ByName<std::shared_ptr<const Handler>>& handlers, const HostState& host_state);

  /// From now on the handler gets an offer of its own. `offer_all` finds those that other workers have tried only by
  /// and by, so call this whenever the store names one.
  void note_in_use(std::size_t handler_index);

  /// Sets the claimant's offers.
  void offer_all(Claimant& claimant, const HostState& host_state, const Decide& decide);

 private:
  struct Member {
    const Handler* handler = nullptr;
    std::optional<std::size_t> kind;  ///< in `untried_`, while it is there
  };

  void look_for_tried(const HostState& host_state, std::size_t count);

  // A place is an index into these two.
  std::vector<Member> members_;
  std::vector<std::string_view> names_;

  std::map<std::size_t, std::size_t> places_;      ///< by the handler's index in the host's state
  std::vector<std::size_t> in_use_;                ///< places
  std::vector<std::vector<std::size_t>> untried_;  ///< the places of each kind of config
  std::size_t next_look_ = 0;                      ///< a place
};

}  // namespace queue
