#include "core/class_counters.hpp"

#include <memory>
#include <string>

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("Each class of each handler has a tally, and those that find no room share one", "[counters]") {
  const auto counters = std::make_unique<ClassCounters>();
  const ByName<std::size_t> handlers{{"a", 0}, {"b", 1}};
  CHECK(counters->find(0, "App\\Job") == nullptr);
  CHECK(counters->list(handlers).empty());

  constexpr std::size_t extra = 40;
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < ClassCounters::max_classes + extra; ++i)
      counters->find_or_add(i % 2, "App\\Job" + std::to_string(i / 2)).running.add(1ms);
  }
  const auto tallies = counters->list(handlers);
  REQUIRE(tallies.size() == ClassCounters::max_classes + 1);
  for (std::size_t i = 0; i < ClassCounters::max_classes; ++i) {
    REQUIRE(tallies[i].handler == (i % 2 == 0 ? "a" : "b"));
    REQUIRE(tallies[i].job_class == "App\\Job" + std::to_string(i / 2));
    REQUIRE(tallies[i].tally->running.total().count == 2);
  }
  CHECK(tallies.back().job_class == "*");
  CHECK(tallies.back().tally->running.total().count == 2 * extra);
  CHECK(counters->list({{"a", 0}}).size() == ClassCounters::max_classes / 2 + 1);
}

TEST_CASE("A class with too long a name is counted with the rest", "[counters]") {
  const auto counters = std::make_unique<ClassCounters>();
  const std::string longest(ClassCounters::max_name_bytes, 'x');
  counters->find_or_add(0, longest).running.add(1ms);
  counters->find_or_add(0, longest + 'x').running.add(1ms);
  const auto tallies = counters->list({{"a", 0}});
  REQUIRE(tallies.size() == 2);
  CHECK(tallies[0].job_class == longest);
  CHECK(tallies[1].job_class == "*");
}

}  // namespace
}  // namespace queue
