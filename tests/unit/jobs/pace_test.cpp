// The spreading of rates, as docs/budgets.md states it.
#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

// One pool whose jobs take no time. It looks for hints once a `step`.
struct Paced : FleetOfOne {
  void run_for(Ms span, Ms step) {
    for (const Ms end = now() + span; now() < end; tick(step)) {
      settle();
      if (now() % beat_ms < step) beat("s");
      for (std::vector<Outcome> done; !fleet().at("s").asleep;) {
        const auto taken = exchange({}, std::exchange(done, {}), 500);
        for (const Taken& job : taken) {
          done.push_back({.id = job.id, .tokens = real_tokens});
          starts.emplace_back(now(), job.payload);
        }
      }
    }
  }

  // Pushes another tenant's job, and runs on.
  Ms newcomer_waits(Ms span, Ms step) {
    const Ms pushed = now();
    push({.group = "t:small", .payload = "small"});
    run_for(span, step);
    const auto start = std::ranges::find(starts, "small", &Start::second);
    REQUIRE(start != starts.end());
    return start->first - pushed;
  }

  [[nodiscard]] std::ptrdiff_t max_within(Ms window) const {
    std::ptrdiff_t highest = 0;
    for (auto first = starts.begin(); first != starts.end(); ++first)
      highest = std::max(highest, std::ranges::upper_bound(starts, first->first + window, {}, &Start::first) - first);
    return highest;
  }

  using Start = std::pair<Ms, std::string>;
  std::vector<Start> starts;
  std::optional<std::int64_t> real_tokens;
};

std::string rated(const std::string& table, const std::string& rate) {
  return fmt::format("[{}]\n{}\n[handlers.a]\nconcurrency_group = 'api'\ntokens = 10\n", table, rate);
}

TEST_CASE_METHOD(Paced, "A backlog is spread over a rate, uses nearly all of it, and leaves a newcomer one interval") {
  const std::string table = GENERATE("groups.api", "queues.default");
  join("s", rated(table, GENERATE("rate_limit = '20/2s'", "token_rate = '200/2s'")));
  push_many(220, {.group = "t:big"});
  run_for(10'050, 10);
  CHECK(newcomer_waits(9950, 10) <= 200);
  CHECK(max_within(2000) == 20);
  CHECK(max_within(200) <= 4);
  CHECK(starts.size() >= 194);
}

TEST_CASE_METHOD(Paced, "The pace follows the tokens that jobs really used") {
  join("s", rated("groups.api", "token_rate = '200/2s'"));
  real_tokens = 5;
  push_many(220, {});
  run_for(10'000, 10);
  CHECK(starts.size() >= 185);
}

TEST_CASE_METHOD(Paced, "A burst that fits starts at once, up to nine tenths, and the rest lasts the window") {
  join("s", rated("groups.api", GENERATE("rate_limit = '45/9s'", "token_rate = '450/9s'")));
  push_many(42, {});
  run_for(10, 10);
  CHECK(starts.size() <= 42);
  CHECK(starts.size() >= 41);
  push_many(100, {});
  run_for(3000, 20);
  CHECK(newcomer_waits(5000, 20) <= 5000);
}

// Jobs of many sizes under a rate of 60,000 tokens in 6 s. Each has its tokens as its payload.
struct PacedTokens : Paced {
  static constexpr std::int64_t rate = 60'000;
  static constexpr Ms window = 6000;
  using Sizes = std::vector<std::int64_t>;

  void limit(const std::string& table) { join("s", rated(table, "token_rate = '60000/6s'")); }

  void push_sizes(const Sizes& sizes, std::size_t tenants = 1) {
    for (std::size_t i = 0; i < sizes.size(); ++i)
      push({.group = fmt::format("t:{}", i % tenants), .tokens = sizes[i], .payload = std::to_string(sizes[i])});
  }

  static Sizes runs_of(std::initializer_list<std::pair<std::size_t, std::int64_t>> runs) {
    Sizes sizes;
    for (const auto& [count, tokens] : runs) sizes.insert(sizes.end(), count, tokens);
    return sizes;
  }

  static Sizes drawn_from(const Sizes& choices, std::size_t count) {
    std::mt19937 dice(1);
    Sizes sizes(count);
    for (std::int64_t& size : sizes) size = choices[dice() % choices.size()];
    return sizes;
  }

  [[nodiscard]] std::int64_t tokens_in(Ms from, Ms span) const {
    std::int64_t tokens = 0;
    for (const auto& [at, payload] : starts) {
      if (at >= from && at < from + span) tokens += payload == "small" ? 10 : std::stoll(payload);
    }
    return tokens;
  }

  [[nodiscard]] std::int64_t max_tokens_within(Ms span) const {
    std::int64_t highest = 0;
    for (const Start& start : starts) highest = std::max(highest, tokens_in(start.first, span + 1));
    return highest;
  }
};

TEST_CASE_METHOD(PacedTokens, "Small jobs at its head do not let a backlog take a token rate at once") {
  limit(GENERATE("groups.api", "queues.default", "groups.'t:0'"));
  const Sizes sizes = GENERATE(runs_of({{1, 10}, {100, 1500}}), runs_of({{150, 10}, {60, 1500}}),
                               drawn_from({100, 500, 2000, 8000}, 60));
  const std::int64_t largest = std::ranges::max(sizes);
  push_sizes(sizes);
  run_for(1000, 20);
  CHECK(newcomer_waits(2000, 20) <= 2 * largest * window / rate + 40);
  CHECK(max_tokens_within(window / 10) <= rate / 10 + rate / 30 + 2 * largest);
  CHECK(max_tokens_within(window / 2) >= rate * 4 / 10);
}

TEST_CASE_METHOD(PacedTokens, "A burst of many sizes that fits a token rate starts at once") {
  limit("groups.api");
  const Sizes sizes =
      GENERATE(runs_of({{5, 8000}, {80, 100}}), runs_of({{80, 100}, {5, 8000}}), runs_of({{1, 50'000}, {30, 100}}));
  push_sizes(sizes, GENERATE(1U, 7U, 100U));
  run_for(10, 10);
  CHECK(starts.size() == sizes.size());
}

TEST_CASE_METHOD(PacedTokens, "A burst with a small head leaves the last tenth of a token rate") {
  limit("groups.api");
  push_sizes(runs_of({{1, 10}, {59, 1000}}));
  run_for(10, 10);
  CHECK(max_tokens_within(0) >= 54'000);
  CHECK(max_tokens_within(0) <= 56'010);
}

TEST_CASE_METHOD(PacedTokens, "A backlog of many sizes uses nearly all of a token rate, and passes no window") {
  limit("groups.api");
  // Jobs start in order, so a window goes short of what the next one needs: with no pace, too, the third uses 95%.
  const auto [sizes, percent] = GENERATE(std::pair{drawn_from({100, 500, 1000, 3000}, 560), 97},
                                         std::pair{runs_of({{1, 55'000}, {380, 1500}}), 97},
                                         std::pair{drawn_from({100, 500, 2000, 8000}, 280), 94},
                                         std::pair{runs_of({{100, 1500}, {1, 55'000}, {280, 1500}}), 90});
  push_sizes(sizes, 5);
  const Ms began = now();
  run_for(10 * window, 20);
  CHECK(tokens_in(began, 10 * window) >= 10 * rate * percent / 100);
  CHECK(max_tokens_within(window) <= rate);
}

}  // namespace
}  // namespace queue::rig
