#include "jobs/offers.hpp"

#include <algorithm>

namespace queue {
namespace {

/// The store reads a name and its offer in the time that it takes for some hundreds of characters of `chosen`.
constexpr std::size_t max_named = 6;
constexpr std::ptrdiff_t max_choices = 'z' - 'A' + 1;

struct Tally {
  std::optional<Offer> offer;
  std::size_t handlers = 0;
};

/// Each offer once, the most common first.
std::vector<Tally> tally(std::span<const OfferGroup> groups) {
  std::vector<Tally> tallies(1);
  for (const auto& [offer, places] : groups) {
    const auto found = std::ranges::find(tallies, offer, &Tally::offer);
    (found != tallies.end() ? *found : tallies.emplace_back(Tally{offer})).handlers += places.size();
  }
  std::ranges::sort(tallies, std::greater(), &Tally::handlers);
  return tallies;
}

void name_handlers(Claimant& claimant, std::span<const std::string_view> names, const OfferGroup& group) {
  if (group.offer == claimant.usual) return;
  for (const std::size_t place : group.places) {
    if (group.offer) {
      claimant.offers.emplace(names[place], *group.offer);
    } else {
      claimant.without.emplace_back(names[place]);
    }
  }
}

}  // namespace

void set_offers(Claimant& claimant, std::span<const std::string_view> names, std::span<const OfferGroup> groups) {
  const std::vector<Tally> tallies = tally(groups);
  if (names.size() - tallies.front().handlers <= max_named) {
    claimant.usual = tallies.front().offer;
  } else {
    claimant.chosen.assign(names.size(), '.');
    for (const Tally& each : tallies) {
      if (each.offer && std::ssize(claimant.choices) < max_choices) claimant.choices.push_back(*each.offer);
    }
  }
  for (const OfferGroup& group : groups) {
    const auto choice = std::ranges::find(claimant.choices, group.offer);
    if (choice == claimant.choices.end()) {
      name_handlers(claimant, names, group);
      continue;
    }
    const auto letter = static_cast<char>('A' + (choice - claimant.choices.begin()));
    for (const std::size_t place : group.places) claimant.chosen[place] = letter;
  }
}

}  // namespace queue
