#include "worker/gathering.hpp"

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

constexpr Instant claim_time = Instant{} + 1h;

struct ThreeOfOneClaim : Gathering {
  ThreeOfOneClaim() {
    for (int left = 3; left > 0; --left) note_start(claim_time);
  }

  /// Ends one so long after the claim, and returns for how long its outcome waits.
  Duration end_after(Duration took, bool is_success = true) {
    note_end(claim_time, took, is_success, claim_time + took);
    return std::max<Duration>(0s, elapsed(claim_time + took, ends()));
  }
};

TEST_CASE_METHOD(ThreeOfOneClaim, "Outcomes wait a fiftieth of the first job's time, or until its claim's last ends") {
  CHECK(end_after(20ms) == 400us);
  CHECK(end_after(20100us) == 300us);
  CHECK(end_after(20200us) == 0s);
}

TEST_CASE_METHOD(ThreeOfOneClaim, "The outcome of a long job waits a millisecond, and that of a quick one not at all") {
  CHECK(end_after(1ms) == 0s);
  CHECK(end_after(1h) == 1ms);
}

TEST_CASE_METHOD(ThreeOfOneClaim, "A failure ends the wait for other outcomes") {
  CHECK(end_after(20ms) > 0s);
  CHECK(end_after(20100us, false) == 0s);
}

TEST_CASE("An outcome waits only for jobs that were claimed with its own, or a moment later") {
  const auto [offset, waits] = GENERATE(table<Duration, bool>({{-1ms, false}, {300us, true}, {1ms, false}}));
  Gathering gathering;
  gathering.note_start(claim_time);
  gathering.note_start(claim_time + offset);
  gathering.note_end(claim_time, 20ms, true, claim_time + 20ms);
  CHECK((gathering.ends() > claim_time + 20ms) == waits);
}

}  // namespace
}  // namespace queue
