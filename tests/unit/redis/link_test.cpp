#include "redis/link.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "redis/cluster_nodes.hpp"
#include "redis/connection.hpp"
#include "redis/refusal.hpp"
#include "redis/resp.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using Words = std::vector<std::string>;

const FunctionLibrary library{.format = 1,
                              .revision = 1,
                              .digest = "test",
                              .source = []() -> std::string {
                                return R"lua(#!lua name=queue
redis.register_function({ function_name = 'queue_version', callback = function() return { '1', 'test' } end,
  flags = { 'no-writes' } })
redis.register_function('queue_push', function(keys) return tostring(redis.call('INCR', keys[1] .. ':pushes')) end))lua";
                              },
                              .prefix = "queue_"};

// A redis-server on a socket of its own, and the loop that talks to it.
class LinkedServer {
 public:
  LinkedServer() {
    REQUIRE(::mkdtemp(folder_.data()) != nullptr);
    Words words{"redis-server", "--port", "0", "--unixsocket", socket_path(), "--save", "", "--logfile", "/dev/null"};
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    REQUIRE(::posix_spawnp(&pid_, "redis-server", nullptr, nullptr, arguments.data(), environ) == 0);
    const Instant deadline = Clock::now() + 30s;
    while (command({"PING"}).error && Clock::now() < deadline) ::usleep(2000);
  }
  ~LinkedServer() {
    signal(SIGKILL);
    ::waitpid(pid_, nullptr, 0);
    ::unlink(socket_path().c_str());
    ::rmdir(folder_.c_str());
  }
  LinkedServer(const LinkedServer&) = delete;
  LinkedServer& operator=(const LinkedServer&) = delete;

  [[nodiscard]] EventLoop& loop() { return loop_; }
  [[nodiscard]] RedisConfig config() const { return {.url = "unix://" + socket_path()}; }
  void signal(int number) const { ::kill(pid_, number); }

  void run_until(const std::function<bool()>& done) {
    Timer patience(loop_);
    patience.after(30s, [] { FAIL("the awaited event never came"); });
    loop_.run_until(done);
  }

  Resp command(const Words& words) {
    std::optional<Resp> reply;
    RedisConnection connection(loop_, {.socket_path = socket_path()}, 30s,
                               [&](const StoreRefusal& refusal) { reply = Resp{.error = refusal.cause}; });
    connection.send(encode_command({}, words), [&](Resp resp) { reply = std::move(resp); });
    run_until([&] { return reply.has_value(); });
    return reply.value_or(Resp{});
  }

  StoreReply push(Link& link) {
    std::optional<StoreReply> reply;
    link.call("push", {"handler", ""}, [&](StoreReply got) { reply = std::move(got); });
    run_until([&] { return reply.has_value(); });
    return reply.value_or(StoreReply{});
  }

  // A short timeout may also run out on a busy machine.
  bool takes_a_push(Link& link) {
    for (int tries = 0; tries < 100; ++tries) {
      if (!push(link).error) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] std::string socket_path() const { return folder_ + "/redis.sock"; }

  std::string folder_ = "/tmp/queue-link-XXXXXX";
  pid_t pid_ = 0;
  EventLoop loop_;
};

std::string message_of(const StoreReply& reply) { return reply.error ? reply.error->what() : "no error"; }

TEST_CASE("Replies read the same however their bytes are split", "[link]") {
  const std::string bytes = "*4\r\n$4\r\na\r\nb\r\n:-7\r\n$-1\r\n*1\r\n+OK\r\n$-1\r\n-ERR no\r\n*0\r\n";
  const auto step = GENERATE(std::size_t{1}, std::size_t{3}, std::size_t{100});
  RespReader reader;
  std::vector<Resp> replies;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    reader.feed(std::string_view(bytes).substr(at, step));
    while (auto reply = reader.next()) replies.push_back(*reply);
  }
  REQUIRE(replies.size() == 4);
  CHECK(replies[0].parts == Words{"a\r\nb", "-7", "", "OK"});
  CHECK(replies[1].parts.empty());
  CHECK(replies[2].error == "ERR no");
  CHECK(replies[3].parts.empty());
  CHECK_FALSE(replies[3].error);
}

TEST_CASE("An error of our own functions is shown in its own words, with its exit status", "[link]") {
  const auto [reply, status] = GENERATE(table<std::string, ExitStatus>({
      {"QUEUE_INPUT the cause", ExitStatus::bad_input},
      {"ERR QUEUE_STATE: the cause script: queue_job, on @user_function:12.", ExitStatus::failed},
      {"QUEUE_FULL the cause", ExitStatus::store},
      {"QUEUE_FORMAT the cause", ExitStatus::store},
  }));
  const StoreError error = explain_refusal(classify_error_reply(reply), "the store");
  CHECK(error.what() == std::string("the cause"));
  CHECK(error.status() == status);
}

TEST_CASE("A server that is in trouble for now is worth another try", "[link]") {
  const std::string reply = GENERATE("LOADING x", "READONLY x", "BUSY x", "MASTERDOWN x", "MISCONF x", "NOREPLICAS x",
                                     "CLUSTERDOWN x", "TRYAGAIN x", "ASK 1 h:1", "ERR max number of clients reached");
  CHECK(classify_error_reply(reply).fault == StoreFault::unreachable);
}

TEST_CASE("Cluster nodes are tried in turn, and the URL's own is never forgotten", "[link]") {
  ClusterNodes nodes;
  nodes.prefer(parse_node_address(":7001", "asked").value_or(HostPort{}));
  nodes.learn("a ::1:7002@17002,name master - 0\nb :0@0 noaddr\nc asked:7001@17001 myself\n", {{"seed", 7000}});
  for (const HostPort& expected : {HostPort{"asked", 7001}, {"seed", 7000}, {"::1", 7002}, {"asked", 7001}}) {
    CHECK(nodes.current() == expected);
    nodes.pass_over();
  }
}

TEST_CASE("The pause between tries grows to a second, and varies", "[link]") {
  CHECK(reconnect_pause(1) <= 50ms);
  std::set<Duration> pauses;
  for (int failures = 6; failures < 100; ++failures) pauses.insert(reconnect_pause(failures));
  CHECK(*pauses.begin() >= 500ms);
  CHECK(*pauses.rbegin() <= 1s);
  CHECK(pauses.size() > 1);
}

TEST_CASE("Calls made after the functions were flushed run once each, and answer in order", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library);
  REQUIRE_FALSE(server.push(link).error);
  server.command({"FUNCTION", "FLUSH"});

  std::vector<int> order;
  std::set<Words> ids;
  for (int index = 0; index < 3; ++index) {
    link.call("push", {"handler", ""}, [&, index](const StoreReply& reply) {
      order.push_back(index);
      ids.insert(reply.parts);
    });
  }
  server.run_until([&] { return order.size() == 3; });
  CHECK(order == std::vector{0, 1, 2});
  CHECK(ids.size() == 3);
}

TEST_CASE("A link that has lost a call with its connection still restores flushed functions", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library);
  REQUIRE_FALSE(server.push(link).error);
  // The pause keeps the call unanswered until its connection is cut.
  server.command({"CLIENT", "PAUSE", "30000", "WRITE"});
  std::optional<StoreReply> lost;
  link.call("push", {"handler", ""}, [&](StoreReply reply) { lost = std::move(reply); });
  server.command({"CLIENT", "KILL", "TYPE", "normal"});
  server.command({"CLIENT", "UNPAUSE"});
  server.run_until([&] { return lost.has_value(); });
  REQUIRE(lost->error);
  REQUIRE_FALSE(server.push(link).error);

  server.command({"FUNCTION", "FLUSH"});
  CHECK(server.push(link).parts == Words{"3"});
}

TEST_CASE("A function that no library has is an error, not a loop", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library);
  std::optional<StoreFault> fault;
  link.call("queue_nothing", {}, [&](const StoreReply& reply) {
    if (reply.error) fault = reply.error->fault();
  });
  CHECK_FALSE(server.push(link).error);
  CHECK(fault == StoreFault::broken);
}

TEST_CASE("A reply's action may throw, or destroy the link", "[link]") {
  LinkedServer server;
  auto link = std::make_unique<Link>(server.loop(), server.config(), library);
  link->call("push", {"handler", ""}, [](const StoreReply&) { throw StateError("thrown"); });
  link->call("push", {"handler", ""}, [&](const StoreReply&) { link.reset(); });
  link->call("push", {"handler", ""}, [](const StoreReply&) { FAIL("called after its link was destroyed"); });
  CHECK_THROWS_AS(server.run_until([] { return false; }), StateError);
  server.run_until([&] { return !link; });
  CHECK(server.command({"PING"}).parts == Words{"PONG"});
}

TEST_CASE("Silence ends a call even while more calls are written, and the link recovers", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library, {.timeout = 200ms});
  REQUIRE(server.takes_a_push(link));
  server.signal(SIGSTOP);
  Timer chatter(server.loop());
  const Action call_again = [&] {
    link.call("push", {"handler", ""}, {});
    chatter.after(10ms, call_again);
  };
  call_again();
  CHECK_THAT(message_of(server.push(link)), Catch::Contains("timed out after 200ms waiting for a reply"));
  chatter.cancel();
  server.signal(SIGCONT);
  REQUIRE(server.takes_a_push(link));
}

TEST_CASE("Time in which the caller was blocked is not the server's silence", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library, {.timeout = 500ms});
  server.loop().post([] { ::usleep(600'000); });
  CHECK(message_of(server.push(link)) == "no error");
}

TEST_CASE("A write that too few replicas confirm is not acknowledged", "[link]") {
  LinkedServer server;
  RedisConfig config = server.config();
  config.wait_replicas = 1;
  Link link(server.loop(), config, library, {.timeout = 1s});
  std::optional<StoreReply> reply;
  link.call_replicated("push", {"handler", ""}, [&](StoreReply got) { reply = std::move(got); });
  server.run_until([&] { return reply.has_value(); });
  CHECK_THAT(message_of(*reply), Catch::Contains("only 0 of the 1 replicas"));
  CHECK(reply->parts.empty());
}

TEST_CASE("A subscription comes back after its connection is cut or goes silent", "[link]") {
  LinkedServer server;
  Link link(server.loop(), server.config(), library, {.timeout = 100ms});
  int listenings = 0;
  std::string heard;
  link.subscribe(
      "news", [&](std::string_view message) { heard = message; }, [&] { ++listenings; });
  server.run_until([&] { return listenings >= 1; });

  server.command({"CLIENT", "KILL", "TYPE", "pubsub"});
  server.run_until([&] { return listenings >= 2; });

  server.signal(SIGSTOP);
  Timer thaw(server.loop());
  thaw.after(400ms, [&] { server.signal(SIGCONT); });
  server.run_until([&] { return listenings >= 3; });

  while (server.command({"PUBLISH", "{queue}:news", "hello"}).parts == Words{"0"}) ::usleep(2000);
  server.run_until([&] { return !heard.empty(); });
  CHECK(heard == "hello");
}

TEST_CASE("The server's facts are there for a diagnosis", "[link]") {
  LinkedServer server;
  server.command({"CONFIG", "SET", "maxmemory", "64mb", "maxmemory-policy", "volatile-lru"});
  Link link(server.loop(), server.config(), library);
  ServerFacts facts;
  link.inspect([&](const FactsReply& reply) {
    REQUIRE_FALSE(reply.error);
    facts = reply.facts;
  });
  server.run_until([&] { return !facts.version.empty(); });
  CHECK(facts.mode == "standalone");
  CHECK(facts.max_memory == 64_MiB);
  CHECK(facts.used_memory > Bytes{});
  CHECK(facts.eviction_policy == "volatile-lru");
  CHECK_FALSE(facts.append_only);
  CHECK(facts.append_fsync == "everysec");
  CHECK(facts.takes_snapshots == false);
  CHECK(facts.round_trip > Duration{});
}

}  // namespace
}  // namespace queue
