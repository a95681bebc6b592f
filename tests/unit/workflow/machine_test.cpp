#include "workflow/machine.hpp"

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using Catch::Contains;

const Steps steps({{.name = "plan", .handler = "h"},
                   {.name = "dig", .handler = "h", .for_each = "l", .result = "r"},
                   {.name = "review", .handler = "h", .on = {{"yes", "done"}, {"no", "plan"}}},
                   {.name = "done", .handler = "h", .end = true},
                   {.name = "spawn", .start_workflows = "l", .workflow = "w"}});

Move move_after(std::string step, std::string state, std::string output, std::optional<std::string> signal = {}) {
  return next_move(steps, {.step = std::move(step),
                           .phase = Phase::work,
                           .state = std::move(state),
                           .output = std::move(output),
                           .signal = std::move(signal),
                           .max_transitions = 9,
                           .max_for_each_items = 2,
                           .max_state_bytes = 1000});
}

TEST_CASE("Output replaces keys in place, keeps every digit and stores no steering") {
  const Move move =
      move_after("plan", R"({"a":1,"b":{"c":1}})", R"( {"b": {"d": 1.10}, "_x": 1, "e": 18446744073709551617} )");
  CHECK(move.state == R"({"a":1,"b":{"d":1.10},"e":18446744073709551617})");
  CHECK(move.step->name == "dig");
  CHECK_FALSE(move_after("plan", R"({"a":1})", "\n").state);
}

TEST_CASE("_next_step wins over on and end, and a kept signal over _event") {
  CHECK(move_after("done", "{}", "").kind == Move::Kind::succeed);
  CHECK(move_after("done", "{}", R"({"_next_step":"plan"})").step->name == "plan");
  CHECK(move_after("review", "{}", "").kind == Move::Kind::wait);
  CHECK(move_after("review", "{}", R"({"_event":"yes"})").step->name == "done");
  CHECK(move_after("review", "{}", R"({"_event":"yes"})", "no").kind == Move::Kind::wait);
  CHECK(move_after("review", "{}", R"({"_event":"yes","_next_step":"dig"})", "no").step->name == "dig");
  CHECK_THAT(move_after("review", "{}", R"({"_event":"eh"})").error, Contains("it takes no, yes"));
}

TEST_CASE("A fan-out is checked whole before it starts") {
  CHECK(move_after("plan", "{}", R"({"l":[1,2]})").items == 2);
  CHECK(move_after("plan", "{}", R"({"l":null})").kind == Move::Kind::enter);
  CHECK(move_after("plan", "{}", R"({"l":[1,2,3]})").cause == "max_for_each_items");
  CHECK_THAT(move_after("plan", "{}", R"({"l":"ab"})").error, Contains("needs a list") && Contains(R"("ab")"));
  CHECK_THAT(move_after("plan", "{}", R"({"l":[{},7],"_next_step":"spawn"})").error, Contains("element 1"));
}

TEST_CASE("Results may not nest the state too deep") {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(move_after("dig", "{}", nested(255)).kind == Move::Kind::enter);
  CHECK_THAT(move_after("dig", "{}", nested(256)).error, Contains("nesting"));
}

TEST_CASE("An item's state lacks its list, wherever that is") {
  const auto [state, rest] =
      GENERATE(table<std::string, std::string>({{R"({"l":[7]})", "{}"},
                                                {R"({"l":[7],"a":1})", R"({"a":1})"},
                                                {R"({"a":1,"l":[7]})", R"({"a":1})"},
                                                {R"({"a":1,"l":[7],"b":2})", R"({"a":1,"b":2})"}}));
  CHECK(FanOut(steps.at("dig"), state).text(0) == R"({"item":7,"index":0,"state":)" + rest + "}");
}

}  // namespace
}  // namespace queue
