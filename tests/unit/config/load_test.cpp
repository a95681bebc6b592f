#include "config/load.hpp"

#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/temp_folder.hpp"

namespace queue {
namespace {

constexpr std::string_view every_key = R"([redis]
url = "rediss://user:secret@host:6379/0"
namespace = "shop"
state_dir = "./state/"
lease = 45
wait_replicas = 1
tls = { ca = "ca.pem", cert = "/etc/me.pem", key = "../me.key" }

[pool]
min_workers = 0
max_workers = 8
idle_grace = 0.25
shutdown_grace = "1m"
worker_memory = "512MiB"
max_jobs = 1000
throughput = "auto"

[memory]
aware = false
headroom = 1048576
limit = "2GiB"
profile = "desktop"

[retention]
succeeded = "0s"
max_size = "1 MB"

[queues.providers]
cost_budget = 20
max_waiting = 1e6

[groups."tenant:*"]
concurrency_limit = 3
rate_limit = "500/1m"
token_rate = "90000/1m"

[handlers.summarize]
command = ["python3", "summarize.py", ""]
mode = "warm"
concurrency = 4
throughput = 16
env = { MODEL = "small" }
concurrency_group = "openai"
concurrency_limit = 3
cost_units = 0
tokens = 50
memory = "300MiB"
memory_limit = "1GiB"
timeout = "10m"
max_attempts = 2
backoff = ["1s", 10]

[handlers.shell]
command = """
echo one
echo two"""
concurrency = 1
backoff = "5s"

[workflows.research]
version = "v2"
max_transitions = 20
max_for_each_items = 12
max_state_bytes = 32768
max_cost_units = 40
max_started_workflows = 8
max_running = 50
deadline = "1h"
steps = [
  { name = "dig", for_each = "tasks", handler = "summarize", result = "findings", cost_units = 5, queue = "providers" },
  { name = "deeper", start_workflows = "topics", workflow = "research" },
  { name = "review", on = { approve = "done", reject = "dig" } },
  { name = "done", end = true },
]
)";

Config parsed_text(std::string_view text) { return parse_config(std::string(text), "/srv/app/queue.toml"); }

TEST_CASE("An empty file gives the defaults") {
  const Config config = parsed_text("");
  CHECK(config.folder == "/srv/app");
  CHECK(config.redis == RedisConfig{.state_dir = "/srv/app/.queue"});
  CHECK(config.pool == PoolConfig{});
  CHECK(config.handlers.empty());
}

TEST_CASE("Every key is read") {
  const Config config = parsed_text(every_key);
  CHECK(config.text == every_key);
  CHECK(config.warnings.empty());
  CHECK(config.redis == RedisConfig{"rediss://user:secret@host:6379/0",
                                    "shop",
                                    "/srv/app/state",
                                    45s,
                                    1,
                                    {"/srv/app/ca.pem", "/etc/me.pem", "/srv/app/../me.key"}});
  CHECK(config.pool == PoolConfig{0, 8, 250ms, 1min, 512_MiB, 1000, std::nullopt});
  CHECK(config.memory == MemoryConfig{false, 1_MiB, 2_GiB, HostProfile::desktop});
  CHECK(config.retention == RetentionConfig{0s, {1'000'000}});
  CHECK(config.queues.at("providers") == Limits{.cost_budget = 20, .max_waiting = 1'000'000});
  CHECK(config.groups.at("tenant:*") ==
        Limits{.concurrency_limit = 3, .rate_limit = Rate{500, 1min}, .token_rate = Rate{90'000, 1min}});
  CHECK(config.handlers.at("summarize") == HandlerConfig{"summarize",
                                                         {"python3", "summarize.py", ""},
                                                         HandlerMode::warm,
                                                         4,
                                                         16,
                                                         {{"MODEL", "small"}},
                                                         "openai",
                                                         3,
                                                         0,
                                                         50,
                                                         300_MiB,
                                                         1_GiB,
                                                         10min,
                                                         2,
                                                         {1s, 10s}});
  CHECK(config.handlers.at("shell") ==
        HandlerConfig{.name = "shell", .command = {"/bin/sh", "-c", "echo one\necho two"}, .backoff = {5s}});
  const std::vector<StepConfig> steps{{.name = "dig",
                                       .handler = "summarize",
                                       .for_each = "tasks",
                                       .result = "findings",
                                       .queue = "providers",
                                       .cost_units = 5},
                                      {.name = "deeper", .start_workflows = "topics", .workflow = "research"},
                                      {.name = "review", .on = {{"approve", "done"}, {"reject", "dig"}}},
                                      {.name = "done", .end = true}};
  CHECK(config.workflows.at("research") == WorkflowConfig{"research", "v2", 20, 12, 32_KiB, 40, 8, 50, 1h, {}, steps});
}

TEST_CASE("A file saved on Windows reads the same") {
  std::string windows = "\xef\xbb\xbf";
  for (const char each : every_key) windows += each == '\n' ? "\r\n" : std::string(1, each);
  CHECK(config_changes(parsed_text(every_key), parsed_text(windows)).empty());
}

TEST_CASE("Steps may be written as an array of tables") {
  const Config config =
      parsed_text("handlers.a.command = 'true'\n[[workflows.w.steps]]\nname = 'one'\nhandler = 'a'\n");
  CHECK(config.workflows.at("w").steps == std::vector<StepConfig>{{.name = "one", .handler = "a"}});
}

TEST_CASE("Relative paths start at the file's folder, which starts at the current one") {
  const std::string here = std::filesystem::current_path();
  ::setenv("PWD", "/proc/self/cwd", 1);
  CHECK(parse_config("", "queue.toml").path == "/proc/self/cwd/queue.toml");
  ::setenv("PWD", "/proc", 1);  // stale, as after a chdir by a program that is no shell
  CHECK(parse_config("", "./conf/queue.toml").path == here + "/conf/queue.toml");
  CHECK(parse_config("", "queue.toml").redis.state_dir == here + "/.queue");
  CHECK(parse_config("", "/queue.toml").folder == "/");
  CHECK(parse_config("", "").folder == here);
}

TEST_CASE("A config is a readable file of at most 8 MiB") {
  const TempFolder folder;
  const std::string largest = "pool.max_workers = 3 #" + std::string(max_config_bytes - 22, 'x');
  CHECK(load_config(folder.write("a.toml", largest)).pool.max_workers == 3);
  CHECK_THROWS_WITH(load_config(folder.write("b.toml", largest + "x")), Catch::Contains("8MiB"));
  CHECK_THROWS_AS(load_config(folder.path()), InputError);
  CHECK_THROWS_WITH(load_config(folder.path() + "/absent.toml"), Catch::Contains("absent.toml"));
}

TEST_CASE("The flag wins over the environment") {
  ::setenv("QUEUE_CONFIG", "from-env.toml", 1);
  CHECK(find_config("flag.toml") == "flag.toml");
  CHECK(find_config(std::nullopt) == "from-env.toml");
  ::unsetenv("QUEUE_CONFIG");
}

TEST_CASE("A URL under the wrong key is listed without its password") {
  CHECK(config_changes(parsed_text("workflows.w = { steps = [{ name = 'a', end = true }] }"),
                       parsed_text("workflows.w = { steps = [{ name = 'a', end = true }], version = "
                                   "'redis://h?password=secret' }")) ==
        std::vector<std::string>{R"(workflows.w.version: "" -> "redis://h?password=***")"});
}

TEST_CASE("A start_timeout does nothing for an exec handler") {
  const std::string handler = "[handlers.a]\ncommand = 'true'\nstart_timeout = '5s'\n";
  CHECK_THAT(parsed_text(handler).warnings.at(0), Catch::Contains("start_timeout: has no effect"));
  CHECK(parsed_text(handler + "mode = 'warm'").warnings.empty());
}

TEST_CASE("Changes are listed by setting, without secrets") {
  const Config before = parsed_text(R"(redis.url = "redis://:old@host"
groups.openai.cost_budget = 12
groups.gone.cost_budget = 1
handlers.a = { command = "run --key old", env = { KEY = "old" } })");
  const Config after = parsed_text(R"(redis.url = "redis://:new@host"
memory.aware = false
groups.openai.cost_budget = 20
groups."tenant:*".rate_limit = "5/1s"
handlers.a = { command = "run --key new", env = { KEY = "new" }, timeout = 90 })");
  CHECK(config_changes(before, after) ==
        std::vector<std::string>{"redis.url: changed", "memory.aware: true -> false", "groups.gone: removed",
                                 "groups.openai.cost_budget: 12 -> 20", "groups.\"tenant:*\": added",
                                 "groups.\"tenant:*\".rate_limit: unset -> 5/1s", "handlers.a.command: changed",
                                 "handlers.a.env: changed", "handlers.a.timeout: unset -> 1m30s"});
}

}  // namespace
}  // namespace queue
