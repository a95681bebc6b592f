#include "worker/runners/output_allowance.hpp"

#include <string>

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("A flood of output is logged for a burst, and then in stretches") {
  const std::string lines(100'000, '\n');
  Instant now = Instant{} + 1h;
  OutputAllowance allowance;
  CHECK(allowance.take(lines, now).size() == 50'000);
  CHECK(allowance.take(lines, now += 900ms).empty());
  CHECK(allowance.take(lines, now += 100ms).size() == 5'000);
  CHECK(allowance.is_spent());
  CHECK(allowance.take("one more\n", now += 1h) == "one more\n");
}

TEST_CASE("Binary output spends the allowance sooner than text") {
  const char byte = GENERATE('x', '\0');
  OutputAllowance allowance;
  std::ignore = allowance.take(std::string(3'000'000, byte), Instant{} + 1h);
  CHECK(allowance.is_spent() == (byte == '\0'));
}

TEST_CASE("A warm process that writes a few lines for each job loses none, however quick its jobs are") {
  OutputAllowance allowance;
  for (int job = 0; job < 100'000 && !allowance.is_spent(); ++job) {
    allowance.add_for_a_job();
    std::ignore = allowance.take("begins\nends\n", Instant{} + 1h);
  }
  CHECK(!allowance.is_spent());
}

}  // namespace
}  // namespace queue
