#include "worker/handler_roster.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace queue {
namespace {

constexpr std::size_t looks_a_claim = 64;

/// All of a handler's config that bears on its offer before it has had a job.
auto kind_of(const HandlerConfig& config) {
  return std::tuple(config.mode, config.concurrency, config.memory, config.memory_limit);
}

bool is_untried(const HandlerState& state) {
  return state.profile.jobs == 0 && !state.health.is_failing() && !state.profile.peak();
}

}  // namespace

void HandlerRoster::configure(const ByName<std::shared_ptr<const Handler>>& handlers, const HostState& host_state) {
  *this = {};
  std::map<decltype(kind_of({})), std::size_t> kinds;
  for (const auto& [name, handler] : handlers) {
    const std::size_t kind = kinds.try_emplace(kind_of(handler->config), kinds.size()).first->second;
    untried_.resize(kinds.size());
    untried_[kind].push_back(members_.size());
    places_[handler->index] = members_.size();
    members_.push_back({handler.get(), kind});
    names_.emplace_back(handler->config.name);
  }
  look_for_tried(host_state, members_.size());
}

void HandlerRoster::note_in_use(std::size_t handler_index) {
  const auto found = places_.find(handler_index);
  if (found == places_.end()) return;
  const std::size_t place = found->second;
  if (const auto kind = std::exchange(members_[place].kind, std::nullopt)) {
    std::erase(untried_[*kind], place);
    in_use_.push_back(place);
  }
}

void HandlerRoster::look_for_tried(const HostState& host_state, std::size_t count) {
  for (count = std::min(count, members_.size()); count > 0; --count) {
    const Member& member = members_[std::exchange(next_look_, (next_look_ + 1) % members_.size())];
    if (member.kind && !is_untried(host_state.handlers.at(member.handler->index))) note_in_use(member.handler->index);
  }
}

void HandlerRoster::offer_all(Claimant& claimant, const HostState& host_state, const Decide& decide) {
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.worker != 0) note_in_use(tracked.handler);
  }
  if (host_state.reservation) note_in_use(host_state.reservation->handler);
  look_for_tried(host_state, looks_a_claim);

  std::vector<OfferGroup> groups;
  groups.reserve(untried_.size() + in_use_.size());
  for (const std::vector<std::size_t>& places : untried_) {
    // The one that stands for all must really be untried.
    while (!places.empty()) {
      const Handler& last = *members_[places.back()].handler;
      if (is_untried(host_state.handlers.at(last.index))) {
        groups.push_back({decide(last), places});
        break;
      }
      note_in_use(last.index);
    }
  }
  for (const std::size_t& place : in_use_) groups.push_back({decide(*members_[place].handler), {&place, 1}});
  set_offers(claimant, names_, groups);
}

}  // namespace queue
