// The step machine on failures, timers and compensations, over random steps and what they may come to.
#include <random>

#include "core/json_text.hpp"
#include "core/text.hpp"
#include "tests/unit/catch.hpp"
#include "workflow/machine.hpp"

namespace queue {
namespace {

std::vector<StepFailure> random_failures(std::mt19937& dice, std::size_t count) {
  std::vector<StepFailure> failures;
  for (std::size_t at = 0; at < count; ++at) {
    std::string error = "first";
    for (auto left = dice() % 3 == 0 ? dice() % 900 : 0; left > 0; --left) error += dice() % 2 == 0 ? "é" : "\"\n";
    failures.push_back(
        {.index = static_cast<std::int64_t>(2 * at), .job = std::string(28, 'a'), .error = error + "last"});
  }
  return failures;
}

TEST_CASE("A list of failures fits its room, keeps their order, and keeps both ends of each error") {
  std::mt19937 dice(1);
  for (int round = 0; round < 150; ++round) {
    const auto failures = random_failures(dice, round == 0 ? 1200 : dice() % 12);
    const auto room = static_cast<std::int64_t>(round == 0 ? 4 << 20 : dice() % (std::size_t{4} << dice() % 14));
    CAPTURE(round, room);
    const auto list = failure_list(failures, room);
    REQUIRE(list.has_value() == (room >= 2));
    if (!list) continue;
    const auto listed = decode_json<std::vector<StepFailure>>(*list);
    REQUIRE(std::ssize(*list) <= (listed.size() > 1 ? room / 2 : room));
    REQUIRE(is_utf8(*list));
    // With the shortest errors, an entry takes less than this.
    constexpr std::int64_t entry_bytes = 200;
    REQUIRE(std::ssize(listed) >= std::min({std::ssize(failures), room / 2 / entry_bytes, std::int64_t{1000}}));
    for (std::size_t at = 0; at < listed.size(); ++at) {
      REQUIRE((listed[at].index == failures[at].index && listed[at].error.starts_with("first") &&
               listed[at].error.ends_with("last")));
    }
  }
}

/// A step named "it", and one thing that it has come to.
struct StepTrial {
  enum class End : std::uint8_t { output, bad_output, dead_job, signal, timer };

  explicit StepTrial(std::mt19937& dice) : end(static_cast<End>(dice() % 5)) {
    const auto at_times = [&](const char* value) { return dice() % 2 == 0 ? std::optional(value) : std::nullopt; };
    step.errors = at_times("why");
    step.on_error = end == End::dead_job ? "mend" : at_times("mend");
    if (end == End::signal || end == End::timer) {
      step.on = {{"go", "next"}};
      step.timeout = 1s;
      step.on_timeout = at_times("late");
      run.phase = Phase::wait;
    }
    if (end == End::signal) run.signal = "go";
    if (end == End::dead_job) run.failures = random_failures(dice, 1);
    run.step_has_failed = end == End::dead_job;
    if (end == End::output || end == End::signal) run.output = R"({"b":2})";
    if (end == End::bad_output) run.output = R"({"b":2,"_next_step":"nowhere"})";
    run.max_state_bytes = std::ssize(run.state) + static_cast<std::int64_t>(dice() % (dice() % 2 == 0 ? 20 : 400));
    run.transitions = static_cast<std::int64_t>(dice() % 5) + 1;
  }

  [[nodiscard]] bool succeeds() const { return end == End::output || end == End::signal; }
  [[nodiscard]] bool fails() const { return !succeeds() && (end != End::timer || !step.on_timeout); }
  [[nodiscard]] std::optional<std::string> route() const {
    return succeeds() ? "next" : fails() ? step.on_error : step.on_timeout;
  }

  End end;
  StepConfig step{.name = "it", .handler = "h", .compensate = "undo"};
  RunSnapshot run{.step = "it", .phase = Phase::work, .state = R"({"a":1})", .max_transitions = 5};
};

TEST_CASE("Each end of a step takes its one route, and no route leads past a guardrail") {
  std::mt19937 dice(2);
  for (int round = 0; round < 3000; ++round) {
    const StepTrial trial(dice);
    const Steps routes(
        {trial.step, {.name = "next", .end = true}, {.name = "mend", .end = true}, {.name = "late", .end = true}});
    const Move move = next_move(routes, trial.run);
    const std::string state = move.state.value_or(trial.run.state);
    CAPTURE(round, move.error, state);
    REQUIRE(std::ssize(state) <= trial.run.max_state_bytes);
    if (trial.succeeds() && trial.run.max_state_bytes < std::ssize(std::string(R"({"a":1,"b":2})"))) {
      REQUIRE(std::tie(move.kind, move.cause) == std::tuple(Move::Kind::fail, "max_state_bytes"));
      continue;
    }
    REQUIRE(move.step_has_finished == trial.succeeds());
    REQUIRE((state.find(R"("b":2)") != std::string::npos) == trial.succeeds());
    if (!trial.route()) {
      REQUIRE(move.kind == Move::Kind::fail);
      REQUIRE(move.cause == (trial.end == StepTrial::End::timer ? "timeout" : "bad_output"));
      continue;
    }
    REQUIRE(move.step->name == trial.route());
    REQUIRE(move.step_has_failed == trial.fails());
    REQUIRE((move.cause == "max_transitions") == (trial.run.transitions == 5));
    REQUIRE((move.kind == Move::Kind::fail) == (trial.run.transitions == 5));
    if (trial.step.errors && trial.run.max_state_bytes > 300) {
      REQUIRE(JsonView::parse(state)["why"].elements().size() == (trial.fails() ? 1U : 0U));
    }
  }
}

TEST_CASE("A step that cannot use the state is entered only if it has somewhere to go from there") {
  const Steps routes({{.name = "caught", .handler = "h", .for_each = "l", .on_error = "bare"},
                      {.name = "bare", .handler = "h", .for_each = "l"}});
  RunSnapshot run{.step = "caught", .state = R"({"l":7})", .max_transitions = 9, .max_state_bytes = 99};
  const Move caught = next_move(routes, run);
  CHECK(caught.kind == Move::Kind::enter);
  CHECK_THAT(caught.error, Catch::Contains("needs a list"));
  run.step = "bare";
  CHECK(next_move(routes, run).kind == Move::Kind::fail);
}

TEST_CASE("A run that has stopped works out what its last step left, past any guardrail, and goes nowhere") {
  const Steps routes({{.name = "it", .handler = "h", .on_error = "it", .compensate = "undo"}});
  RunSnapshot run{
      .step = "it", .phase = Phase::work, .state = "{}", .output = R"({"paid":5})", .run_has_stopped = true};
  const Move finished = next_move(routes, run);
  CHECK(std::tie(finished.kind, finished.state, finished.step_has_finished) ==
        std::tuple(Move::Kind::conclude, R"({"paid":5})", true));
  run.output = "oops";
  const Move spoilt = next_move(routes, run);
  CHECK(std::tie(spoilt.kind, spoilt.step_has_finished) == std::tuple(Move::Kind::conclude, false));
}

}  // namespace
}  // namespace queue
