#include "jobs/offers.hpp"

#include <algorithm>

namespace queue {
namespace {

std::optional<Offer> commonest(const std::vector<HandlerOffer>& all) {
  struct Tally {
    std::optional<Offer> offer;
    int count = 0;
  };
  std::vector<Tally> tallies(1);
  for (const HandlerOffer& each : all) {
    const auto found = std::ranges::find(tallies, each.offer, &Tally::offer);
    ++(found != tallies.end() ? *found : tallies.emplace_back(Tally{each.offer})).count;
  }
  return std::ranges::max_element(tallies, {}, &Tally::count)->offer;
}

}  // namespace

void set_offers(Claimant& claimant, const std::vector<HandlerOffer>& all) {
  claimant.usual = commonest(all);
  for (const auto& [handler, offer] : all) {
    if (offer == claimant.usual) continue;
    if (offer) {
      claimant.offers.emplace(handler, *offer);
    } else {
      claimant.without.emplace_back(handler);
    }
  }
}

}  // namespace queue
