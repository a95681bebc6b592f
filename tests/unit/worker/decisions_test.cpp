#include <climits>
#include <csignal>

#include "core/error.hpp"
#include "tests/unit/catch.hpp"
#include "worker/claim_policy.hpp"
#include "worker/runners/outcomes.hpp"
#include "worker/runners/warm_protocol.hpp"

namespace queue {
namespace {

using Catch::Contains;

TEST_CASE("An exit status decides the outcome") {
  const auto kind_of = [](Exit exit) { return outcome_of_exit(exit).kind; };
  CHECK(kind_of({.status = 0}) == OutcomeKind::succeeded);
  CHECK(kind_of({.status = 65}) == OutcomeKind::dead);
  CHECK(kind_of({.status = 75}) == OutcomeKind::later);
  CHECK(kind_of({.status = 1}) == OutcomeKind::failed);
  CHECK(kind_of({.signal = SIGKILL}) == OutcomeKind::failed);
  CHECK(outcome_of_exit({.signal = SIGKILL}).text == "was killed by signal 9 (SIGKILL)");
}

TEST_CASE("An error ends with the job's output, of which stdout stays out of the log") {
  const Outcome failed = with_output(outcome_of_exit({.status = 9}), "\xa9no luck\n", "Fatal\n");
  CHECK(failed.text == "exited with status 9: no luck");
  CHECK(failed.unlogged == "; stdout: Fatal");
  CHECK(with_output({.text = "result"}, "a warning", "result").text == "result");
}

TEST_CASE("Of the reasons to stop a job, only a timeout uses an attempt") {
  const auto stopped = [](Stop why) { return outcome_of_stop(why, 90s); };
  CHECK(stopped(Stop::timeout).kind == OutcomeKind::failed);
  CHECK_THAT(stopped(Stop::timeout).text, Contains("1m30s"));
  CHECK(stopped(Stop::orphaned).kind == OutcomeKind::died);
  CHECK(stopped(GENERATE(Stop::cancelled, Stop::taken, Stop::shutdown, Stop::lease)).kind == OutcomeKind::interrupted);
}

TEST_CASE("Backoff doubles to six hours, or follows the handler's list") {
  const auto backoff = [](int attempt, double chance, std::vector<Duration> list = {}) {
    const HandlerConfig handler{.max_attempts = INT_MAX, .backoff = std::move(list)};
    return with_retry_policy({OutcomeKind::failed}, {.attempt = attempt}, handler, chance).delay;
  };
  CHECK(backoff(1, 0) == 1s);
  CHECK(backoff(4, 0) == 8s);
  CHECK(backoff(4, 1) == 6s);
  CHECK(backoff(15, 0) == 16'384s);
  CHECK(backoff(16, 0) == 6h);
  CHECK(backoff(1'000'000'000, 1) == 4h + 30min);
  CHECK(backoff(1, 1, {1s, 10s}) == 1s);
  CHECK(backoff(7, 1, {1s, 10s}) == 10s);
}

Outcome after(Outcome outcome, const Job& job) {
  return with_retry_policy(std::move(outcome), job, {.max_attempts = 3}, 0);
}

TEST_CASE("A job that is killed for memory starts again with what it reached, and with more each time") {
  const auto reason = GENERATE(KillReason::shed, KillReason::oom_killed);
  const Outcome killed =
      outcome_of_kill({.tracked = {.jobs = 1, .peak = 80_MiB, .kill_reason = reason}}).value_or(Outcome{});
  CHECK(killed.kind == OutcomeKind::interrupted);
  CHECK(after(killed, {}).reached == 100_MiB);
  CHECK(after(killed, {.memory = 400_MiB}).reached == 500_MiB);
}

TEST_CASE("A job has max_attempts failures") {
  CHECK(after({OutcomeKind::failed}, {.attempt = 2}).kind == OutcomeKind::failed);
  CHECK(after({OutcomeKind::failed}, {.attempt = 2}).delay == 2s);
  CHECK(after({OutcomeKind::failed}, {.attempt = 3}).kind == OutcomeKind::dead);
  CHECK_FALSE(after({OutcomeKind::interrupted}, {.attempt = 3}).delay);
}

TEST_CASE("Put-offs are bounded by time and not by count, and back off to ten minutes") {
  const Outcome patient = after({OutcomeKind::later}, {.attempt = 3, .put_offs = 100'000, .put_off_for = 7 * 24h - 1s});
  CHECK((patient.kind == OutcomeKind::later && patient.delay == 10min));
  const Outcome overdue = after({OutcomeKind::later}, {.attempt = 2, .put_offs = 1, .put_off_for = 7 * 24h});
  CHECK(overdue.kind == OutcomeKind::failed);
  CHECK_THAT(overdue.text, Contains("max_put_off"));
  CHECK(after({OutcomeKind::later}, {.attempt = 3, .put_offs = 1, .put_off_for = 7 * 24h}).kind == OutcomeKind::dead);
  CHECK(after({.kind = OutcomeKind::later, .delay = 30s}, {}).delay == 30s);
}

TEST_CASE("A worker takes more than it can start only from a handler that is known to be quick") {
  CHECK(decide_take({.free_slots = 3, .concurrency = 4}) == 3);
  CHECK(decide_take({.free_slots = 3, .concurrency = 4, .duration = 1s}) == 3);
  CHECK(decide_take({.free_slots = 1, .streak_left = 50, .duration = 1s}) == 1);
  CHECK(decide_take({.free_slots = 1, .duration = 100us}) > 10);
  CHECK(decide_take({.free_slots = 1, .streak_left = 5, .duration = 100us}) == 5);
  CHECK(decide_take({.free_slots = 8, .concurrency = 8, .streak_left = 1, .duration = 0us}) == 1);
}

/// Takes a job at a time from the first of `order`'s queues that is among `filled`.
std::string serve(QueueOrder& order, std::string_view filled, int jobs) {
  std::string served;
  for (; jobs > 0; --jobs) {
    const auto names = order.names();
    const auto name = *std::ranges::find_if(names, [&](const auto& each) { return filled.find(each) < filled.size(); });
    order.served(name, 1);
    served += name;
  }
  return served;
}

TEST_CASE("Queues go in strict order or by weight") {
  QueueOrder strict({{"b"}, {"a"}});
  CHECK(serve(strict, "ab", 3) == "bbb");
  QueueOrder weighted({{"a", 3}, {"b", 1}});
  CHECK(std::ranges::count(serve(weighted, "ab", 40), 'a') == 30);
}

TEST_CASE("A queue saves up no credit while it is empty") {
  QueueOrder order({{"a", 1}, {"b", 1}});
  CHECK(serve(order, "a", 100).size() == 100);
  CHECK(std::ranges::count(serve(order, "ab", 10), 'b') <= 6);
}

TEST_CASE("A streak lasts for the handler's throughput") {
  Streak streak;
  streak.took("a", 3, 4);
  CHECK(streak.continues(4));
  CHECK(streak.left("a", 4) == 1);
  CHECK(streak.left("b", 4) == 4);
  streak.took("a", 1, 4);
  CHECK_FALSE(streak.continues(4));
  CHECK(streak.left("a", 4) == 4);
  streak.took("a", 1, std::nullopt);
  CHECK_FALSE(streak.continues(std::nullopt));
}

TEST_CASE("An empty search holds for the slots that it was for, until the next prompt") {
  EmptySearch search;
  search.note({.wake_sequence = 5, .left_out = {3}});
  CHECK_FALSE(search.covers_all_but({3}, 5));
  search.note({.wake_sequence = 5, .nothing_left = true, .left_out = {3}});
  CHECK(search.covers_all_but({shared_slot, 3}, 5));
  CHECK_FALSE(search.covers_all_but({shared_slot}, 5));
  CHECK_FALSE(search.covers_all_but({3}, 6));
}

TEST_CASE("A request is one line, and a bad payload leaves no part of one") {
  Job job{.id = "7", .batch = std::make_shared<const Batch>(Batch{.queue = "q\"", .group = "g"}), .attempt = 2};
  job.payload = "{\"z\": 1.10,\n \"a\": 12345678901234567890}";
  const HandlerConfig handler{.name = "h", .max_attempts = 12};
  std::string lines;
  append_request(lines, job, handler);
  job.payload = "[1, 2";
  CHECK_THROWS_AS(append_request(lines, job, handler), InputError);
  CHECK(lines == R"({"id":"7","attempt":2,"max_attempts":12,"queue":"q\"","handler":"h","group":"g",)"
                 R"("payload":{"z":1.10,"a":12345678901234567890}})"
                 "\n");
}

TEST_CASE("A reply's keys decide the outcome") {
  const auto outcome = [](const std::string& keys) { return parse_reply(R"({"id":"7",)" + keys + "}\r").outcome; };
  CHECK(outcome(R"("ok":true,"result":{"n":1.10},"unknown":1)").text == R"({"n":1.10})");
  CHECK(outcome(R"("ok":true,"tokens":812.0,"error":null)").tokens == 812);
  CHECK(outcome(R"("ok":false,"error":"a\nb")").text == "a\nb");
  CHECK(outcome(R"("ok":false,"error":{"code":5})").text == R"({"code":5})");
  CHECK(outcome(R"("ok":false,"retry_after":null)").kind == OutcomeKind::failed);
  CHECK(outcome(R"("ok":false,"retry":false,"retry_after":1)").kind == OutcomeKind::dead);
  CHECK(outcome(R"("ok":false,"retry_after":1.5)").delay == 1500ms);
  const Outcome limited = outcome(R"("ok":false,"retry_after":"30s","pause":true)");
  CHECK((limited.kind == OutcomeKind::later && limited.delay == 30s && limited.pause));
}

TEST_CASE("A bad reply is refused with its cause") {
  CHECK_THROWS_WITH(parse_reply(R"({"ok":true})"), Contains("\"id\""));
  CHECK_THROWS_WITH(parse_reply(R"({"id":7,"ok":true})"), Contains("a string"));
  CHECK_THROWS_WITH(parse_reply(R"({"id":"7"})"), Contains("\"ok\""));
  CHECK_THROWS_WITH(parse_reply(R"({"id":"7","ok":1})"), Contains("true or false"));
  CHECK_THROWS_WITH(parse_reply(R"({"id":"7","ok":true,"tokens":-1})"), Contains("whole number"));
  CHECK_THROWS_WITH(parse_reply(R"({"id":"7","ok":false,"retry_after":"soon"})"), Contains("soon"));
  CHECK_THROWS_AS(parse_reply(R"({"id":"7","ok":true,"result":NaN})"), InputError);
  CHECK_THROWS_AS(parse_reply("[]"), InputError);
}

}  // namespace
}  // namespace queue
