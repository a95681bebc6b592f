#include "worker/runners/shim_protocol.hpp"

#include "core/error.hpp"
#include "tests/unit/catch.hpp"
#include "worker/runners/outcomes.hpp"

namespace queue {
namespace {

TEST_CASE("A shim gets a line and then the message, whatever its bytes") {
  Job job{.id = "a1", .payload = "\n\xff", .batch = std::make_shared<const Batch>(Batch{.queue = "a\"b"})};
  std::string out;
  append_shim_request(out, job);
  CHECK(out == "{\"id\":\"a1\",\"queue\":\"a\\\"b\",\"bytes\":2}\n\n\xff");
  job.is_discard = true;
  append_shim_request(out, job);
  CHECK(out.ends_with("\"bytes\":2,\"discard\":true}\n\n\xff"));
}

TEST_CASE("A shim is told of a timeout or a cancel, and not of an interruption") {
  const HandlerConfig handler{.timeout = 90s, .jobs = {{"Slow*", {.timeout = 1h}}, {"Cheap", {.cost_units = 0}}}};
  const auto line_for = [&](Stop why, std::string job_class) {
    std::string out;
    append_shim_stop(out, {.id = "a1", .job_class = std::move(job_class)}, handler, why);
    return out;
  };
  CHECK(line_for(Stop::cancelled, "Any") == "{\"stop\":\"a1\",\"why\":\"cancelled\",\"error\":\"cancelled\"}\n");
  CHECK(
      line_for(Stop::timeout, "SlowImport").ends_with("\"timeout\",\"error\":\"timeout: still running after 1h\"}\n"));
  CHECK_THAT(line_for(Stop::timeout, GENERATE("Cheap", "Unlisted")), Catch::Contains("after 1m30s"));
  CHECK(line_for(GENERATE(Stop::taken, Stop::shutdown, Stop::lease, Stop::orphaned), "Any").empty());
}

TEST_CASE("A failure that the framework has handled gets no backoff, and is never dead") {
  const Outcome handled = parse_shim_reply(R"({"id":"a","ok":false,"handled":true,"retry":false,"error":"E"})").outcome;
  const Outcome outcome = with_retry_policy(handled, {.attempt = GENERATE(1, 3)}, {.max_attempts = 3}, 0);
  CHECK((outcome.kind == OutcomeKind::failed && outcome.handled && !outcome.delay && outcome.text == "E"));
  CHECK(!parse_shim_reply(R"({"id":"a","ok":true,"handled":true})").outcome.handled);
  CHECK(!parse_shim_reply(R"({"id":"a","ok":false,"handled":null})").outcome.handled);
}

TEST_CASE("A shim goes quiet by saying so, or by giving a job back") {
  CHECK(parse_shim_reply(R"({"quiet":true})").quiet);
  const WarmReply given_back = parse_shim_reply(R"({"id":"a","ok":false,"unstarted":true})");
  CHECK((given_back.quiet && given_back.outcome.kind == OutcomeKind::unstarted));
  CHECK(!parse_shim_reply(R"({"id":"a","ok":true})").quiet);
  const char* bad = GENERATE(R"({"quiet":false})", R"({"quiet":1})", R"({"id":"a","ok":false,"handled":"yes"})");
  CHECK_THROWS_AS(parse_shim_reply(bad), InputError);
}

TEST_CASE("A shim's keys mean nothing from a warm handler") {
  const WarmReply reply = parse_reply(R"({"id":"a","ok":false,"handled":true,"unstarted":true,"quiet":"any"})");
  CHECK((reply.outcome.kind == OutcomeKind::failed && !reply.outcome.handled && !reply.quiet));
  CHECK_THROWS_AS(parse_reply(R"({"quiet":true})"), InputError);
}

}  // namespace
}  // namespace queue
