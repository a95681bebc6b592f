#include "jobs/offers.hpp"

#include "core/typed_json.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

TEST_CASE("A claim names only the handlers whose offers differ from most") {
  const Offer one{1, 1, 1};
  Claimant claimant;
  set_offers(claimant, {{"a", one}, {"b", Offer{1, 8, 1}}, {"c", std::nullopt}, {"d", one}});
  CHECK(claimant.usual == one);
  CHECK(claimant.offers == ByName<Offer>{{"b", {1, 8, 1}}});
  CHECK(claimant.without == Strings{"c"});

  Claimant busy;
  set_offers(busy, {{"a", std::nullopt}, {"b", one}, {"c", std::nullopt}});
  CHECK(!busy.usual);
  CHECK(busy.offers == ByName<Offer>{{"b", one}});
  CHECK(busy.without.empty());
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
