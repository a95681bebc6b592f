#include "jobs/offers.hpp"

#include <fmt/core.h>

#include "core/typed_json.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

/// The handlers h000, h001 and so on, each with the offer at its place.
Claimant claimant_of(const std::vector<std::optional<Offer>>& offers) {
  Strings names;
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < offers.size(); ++place) {
    names.push_back(fmt::format("h{:03}", place));
    places.push_back(place);
  }
  std::vector<OfferGroup> groups;
  groups.reserve(places.size());
  for (const std::size_t& place : places) groups.push_back({offers[place], {&place, 1}});
  Claimant claimant;
  set_offers(claimant, std::vector<std::string_view>(names.begin(), names.end()), groups);
  return claimant;
}

TEST_CASE("A claim names only the handlers whose offers differ from most") {
  const Offer one{1, 1, 1};
  const Claimant free = claimant_of({one, Offer{1, 8, 1}, std::nullopt, one});
  CHECK(free.usual == one);
  CHECK(free.offers == ByName<Offer>{{"h001", {1, 8, 1}}});
  CHECK(free.without == Strings{"h002"});

  const Claimant busy = claimant_of({std::nullopt, one, std::nullopt});
  CHECK(!busy.usual);
  CHECK(busy.offers == ByName<Offer>{{"h001", one}});
  CHECK(busy.without.empty());
}

TEST_CASE("The store reads each handler's offer, however many differ") {
  const std::size_t different = GENERATE(1U, 3U, 70U);
  constexpr std::size_t handlers = 80;
  std::vector<std::optional<Offer>> offers(handlers);
  std::string toml;
  for (std::size_t place = 0; place < handlers; ++place) {
    toml += fmt::format("[handlers.h{:03}]\n", place);
    const int take = static_cast<int>(1 + place % different);
    if (place % 10 != 9) offers[place] = Offer{take, take};
  }
  ClaimRequest claim{claimant_of(offers)};
  if (different < 70) CHECK(encode_json(claim).size() < 400);

  Rig rig;
  rig.join("s", toml);
  claim.policy = rig.fleet().at("s").policy;
  for (const std::size_t place : {0U, 1U, 27U, 68U, 78U, 79U}) {
    const int wanted = offers[place].value_or(Offer{}).take;
    for (int count = 0; count <= wanted; ++count) rig.push({.handler = fmt::format("h{:03}", place)});
    CHECK(std::ssize(rig.exchange({}, {}, &claim)) == wanted);
    CHECK(rig.exchange({}, {}, &claim).size() == (wanted > 0 ? 1 : 0));
  }
}

TEST_CASE("The store takes the usual offer for each handler of the policy that is not named") {
  Rig rig;
  rig.join("s", "[handlers.a]\n[handlers.b]\n");
  for (const char* handler : {"a", "b", "undefined"}) rig.push({.handler = handler});
  const auto claimable = [&](const Claimant& claimant) {
    Strings names;
    const auto reply = JsonView::parse(rig.call("survey", {encode_json(claimant)}).at(0));
    for (const auto& member : reply["claimable"].members()) names.emplace_back(member.first);
    std::ranges::sort(names);
    return names;
  };
  const std::string policy = rig.fleet().at("s").policy;
  CHECK(claimable({.policy = policy, .usual = Offer{}}) == Strings{"a", "b"});
  CHECK(claimable({.policy = policy, .usual = Offer{}, .without = {"a"}}) == Strings{"b"});
  CHECK(claimable({.policy = policy, .offers = {{"a", {}}}}) == Strings{"a"});
  CHECK(claimable({.policy = "replaced", .usual = Offer{}}).empty());
}

}  // namespace
}  // namespace queue::rig
