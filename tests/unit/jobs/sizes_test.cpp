#include <random>

#include "core/size_units.hpp"
#include "jobs/explain.hpp"
#include "jobs/survey.hpp"
#include "tests/unit/jobs/fleet_of_one.hpp"

namespace queue::rig {
namespace {

struct SizedJobs : FleetOfOne {
  ClaimAnswer answer;

  SizedJobs() { join_with("s", 1_GiB); }

  void join_with(const std::string& id, Bytes most) {
    join(id, "[handlers.a]\n");
    call("beat", {id, report_json({.host = id, .max_workers = 1, .largest_job = most}).text(), std::to_string(now())});
  }

  std::string push_sized(const std::string& memory, const std::string& payload = "") {
    return call("push", {"a", payload, "memory", memory}).at(0);
  }

  Strings claim_with(const ClaimRequest& request, const std::string& supervisor = "s") {
    Strings ids;
    for (const Taken& taken : exchange({supervisor}, {}, &request, &answer)) ids.push_back(taken.id);
    return ids;
  }

  ClaimRequest request_with(const Room& room, const std::string& supervisor = "s") {
    ClaimRequest request = claimant(supervisor, 9);
    request.room = room;
    return request;
  }

  Strings claim_with(const Room& room, const std::string& supervisor = "s") {
    return claim_with(request_with(room, supervisor), supervisor);
  }

  bool is_pending(const Room& room) {
    return decode_json<PendingReply>(call("pending", {encode_json(request_with(room))}).at(0)).pending;
  }

  Explanation why_of(const std::string& id) { return explain(parse_wait_facts(call("why", {id}))); }
};

TEST_CASE_METHOD(SizedJobs, "A claim without its host's room takes plain jobs, and asks for it at a sized one") {
  const std::string plain = push({.payload = std::string(2000, 'x')});
  const std::string sized = GENERATE(true, false) ? push_sized("1MiB") : push({.payload = std::string(200'000, 'x')});
  CHECK(claim_with(claimant("s", 9)) == Strings{plain});
  CHECK(claim_with(claimant("s", 9)).empty());
  CHECK((answer.measure && !answer.wanted));
  CHECK(claim_with(Room{}) == Strings{sized});
}

TEST_CASE_METHOD(SizedJobs, "The sizes of a batch fit together, across its lanes") {
  const Strings ids{push_sized("100MiB"), push_sized("100MiB"), push_sized("20MiB"), push_sized("100MiB")};
  CHECK(claim_with({.free = 250_MiB}) == Strings(ids.begin(), ids.begin() + 3));
  CHECK(job(ids[0])["memory_bytes"].integer() == (100_MiB).count);
}

TEST_CASE_METHOD(SizedJobs, "So do those of many tenants") {
  for (const char* tenant : {"a", "b", "c", "d", "e"}) call("push", {"a", "", "memory", "100MiB", "group", tenant});
  CHECK(claim_with({.free = 350_MiB}).size() == 3);
}

TEST_CASE_METHOD(SizedJobs, "Payloads are given only as far as the claim has room for them") {
  const Strings ids = push_many(4, {.payload = std::string(300'000, 'x')});
  CHECK(claim_with({.payloads = Bytes{700'000}}) == Strings{ids[0], ids[1]});
  CHECK(claim_with({.payloads = Bytes{200'000}}).empty());
  CHECK(answer.wanted.value().payload == Bytes{300'000});
}

TEST_CASE_METHOD(SizedJobs, "Room is kept for a large job by its turn, and smaller ones use what is left") {
  const std::string large = push_sized("600MiB");
  const std::string small = push_sized("20MiB");
  CHECK(claim_with({.free = 500_MiB}).empty());
  ClaimRequest request = request_with({.free = 30_MiB});
  request.reserved = answer.wanted.value();
  CHECK(request.reserved->memory == 600_MiB);

  const std::string in_other_queue = push({.queue = "other"});
  Strings passed = claim_with(request);
  std::ranges::copy(claim_with(request), std::back_inserter(passed));
  CHECK_THAT(passed, Catch::UnorderedEquals(Strings{small, in_other_queue}));
  CHECK(answer.wanted.value().memory == 600_MiB);

  request.room->free = 1_GiB;
  CHECK(claim_with(request).empty());
  request.reserved->fits = true;
  CHECK(claim_with(request) == Strings{large});
  CHECK(!answer.wanted);
}

TEST_CASE_METHOD(SizedJobs, "A job's own size stands in place of its handler's") {
  const bool is_ever_too_large = GENERATE(false, true);
  const std::string sized = push_sized("20MiB");
  push({});
  ClaimRequest request = request_with({.free = 100_MiB});
  request.usual = {.sized = 9, .sized_only = is_ever_too_large};
  CHECK(claim_with(request) == Strings{sized});
  CHECK(claim_with(request).empty());
  CHECK(answer.wanted.has_value() != is_ever_too_large);
}

TEST_CASE_METHOD(SizedJobs, "A job is left to a pool that is large enough, and holds up no smaller one") {
  join_with("t", 4_GiB);
  const std::string large = push_sized("3GiB");
  const std::string small = push_sized("100MiB");
  CHECK(claim_with({.free = 1_GiB, .most = 1_GiB}) == Strings{small});
  CHECK(claim_with({.free = 1_GiB, .most = 1_GiB}).empty());
  CHECK((!answer.wanted && !is_pending({.most = 1_GiB})));
  CHECK(why_of(large).reason == WaitReason::ready);
  CHECK(claim_with({.free = 4_GiB, .most = 4_GiB}, "t") == Strings{large});
}

TEST_CASE_METHOD(SizedJobs, "Jobs too large for every pool wait aside, and rejoin when a larger pool comes") {
  sabotage(1);
  join_with("s", 900_MiB);
  Strings large;
  for (int count = 0; count < 40; ++count) large.push_back(push_sized("1000MiB"));
  const std::string behind = push_sized("800MiB");
  Strings taken;
  for (int claims = 0; claims < 9 && taken.empty(); ++claims) taken = claim_with({.free = 900_MiB, .most = 900_MiB});
  CHECK(taken == Strings{behind});
  CHECK(why_of(large[0]).reason == WaitReason::memory);
  CHECK_THAT(why_of(large[0]).message, Catch::Contains("waiting aside") && Catch::Contains("900MiB"));
  command("cancel", {large[0]});

  join_with("t", 950_MiB);
  settle();
  CHECK(!survey("t"));
  join_with("t", 2_GiB);
  settle();
  CHECK(!fleet().at("t").asleep);
  CHECK(claim_with({.free = 2_GiB, .most = 2_GiB}, "t") == Strings{large[1], large[2]});
  CHECK(cache_faults().empty());
}

TEST_CASE_METHOD(SizedJobs, "A shed job keeps the size that it reached, and is never too large for the only pool") {
  const std::string id = push({});
  const std::string behind = push({});
  REQUIRE(take(1) == Strings{id});
  end({.id = id, .kind = "interrupted", .reached = 2_GiB});
  CHECK(job(id)["reached_bytes"].integer() == (2_GiB).count);
  CHECK(claim_with({.free = 1_GiB, .most = 1_GiB}).empty());
  ClaimRequest request = request_with({.most = 1_GiB});
  request.reserved = answer.wanted.value();
  CHECK((request.reserved->memory == 2_GiB && request.reserved->seen));
  request.reserved->fits = true;
  request.usual = {.sized = 9};
  CHECK(claim_with(request) == Strings{id});
  CHECK(take() == Strings{behind});
}

TEST_CASE_METHOD(SizedJobs, "FCALL takes the sizes that the command line takes, and no others") {
  Strings words{"1", "05", "1_0", "_", ".5", ".", "1.25", "0", " ", "\u00a0", "-", "MiB", "G", "x", "65", "e3"};
  for (const SizeUnit& unit : size_units) words.emplace_back(unit.name);
  Strings texts{"64TiB", "65TiB", "0", "1.1GB", "0.1kb", "1.5", "2.0", " 7 ", "16MiB", "16777217"};
  std::mt19937 dice(1);
  while (texts.size() < 1000) {
    std::string& text = texts.emplace_back();
    for (auto parts = 1 + dice() % 4, part = parts; part > 0; --part)
      text += words[dice() % (part == parts ? 8 : words.size())];
  }
  int taken = 0;
  for (const std::string& text : texts) {
    Bytes expected;
    try {
      expected = parse_size(text);
    } catch (const InputError&) {
      expected = {};
    }
    const Resp reply = try_call("push", {"a", "", "memory", text});
    INFO(text << ": " << reply.error.value_or("taken"));
    REQUIRE((expected > Bytes{} && expected <= max_job_memory) == !reply.error);
    if (!reply.error) REQUIRE(job(reply.parts.at(0))["memory_bytes"].integer() == expected.count);
    taken += reply.error ? 0 : 1;
  }
  CHECK(taken > 200);
}

}  // namespace
}  // namespace queue::rig
