#include "worker/handler_roster.hpp"

#include <algorithm>
#include <tuple>

namespace queue {
namespace {

/// All of a handler's config that bears on its offer before it has had a job.
auto kind_of(const HandlerConfig& config) {
  return std::tuple(config.mode, config.concurrency, config.memory, config.memory_limit);
}

bool is_untried(const HandlerState& state) {
  return state.profile.jobs == 0 && !state.health.is_failing() && !state.profile.peak();
}

}  // namespace

void HandlerRoster::configure(const ByName<std::shared_ptr<const Handler>>& handlers) {
  members_.clear();
  offers_.clear();
  for (const auto& [name, handler] : handlers) members_.push_back({handler.get(), handler->index});
  std::ranges::stable_sort(members_, {}, [](const Member& member) { return kind_of(member.handler->config); });
  const Handler* before = nullptr;
  for (Member& member : members_) {
    member.starts_kind = before == nullptr || kind_of(before->config) != kind_of(member.handler->config);
    before = member.handler;
    offers_.push_back({member.handler->config.name});
    places_ = std::max(places_, member.index + 1);
  }
}

const std::vector<HandlerOffer>& HandlerRoster::offers(
    const HostState& host_state, const std::function<std::optional<Offer>(const Handler&)>& decide) {
  std::vector<bool> is_active(places_);
  const auto note_active = [&](std::size_t index) {
    if (index < places_) is_active[index] = true;
  };
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.worker != 0) note_active(tracked.handler);
  }
  if (host_state.reservation) note_active(host_state.reservation->handler);

  const HandlerOffer* of_untried = nullptr;
  for (std::size_t at = 0; at < members_.size(); ++at) {
    const Member& member = members_[at];
    if (member.starts_kind) of_untried = nullptr;
    const bool is_alike = !is_active[member.index] && is_untried(host_state.handlers.at(member.index));
    offers_[at].offer = is_alike && of_untried != nullptr ? of_untried->offer : decide(*member.handler);
    if (is_alike) of_untried = &offers_[at];
  }
  return offers_;
}

}  // namespace queue
