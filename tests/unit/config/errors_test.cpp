#include <random>

#include "config/load.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using Catch::Contains;
using Expectations = std::vector<std::pair<std::string, std::string>>;

std::string errors_in(const std::string& text) {
  try {
    (void)parse_config(text, "q.toml");
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

/// Each text, put between `before` and `after`, has that error and no other.
void check_sole_errors(const std::string& before, const Expectations& cases, const std::string& after = "") {
  for (const auto& [text, wanted] : cases) {
    CAPTURE(text);
    CHECK_THAT(errors_in(std::string(before).append(text).append(after)), Contains(wanted) && !Contains("\n"));
  }
}

std::string repeated(std::string_view piece, int times) {
  std::string text;
  for (; times > 0; --times) text += piece;
  return text;
}

TEST_CASE("Every error is listed, in the file's order") {
  CHECK(errors_in("[pool]\nmax_wrokers = 4\n\n[handlers.a]\n  timeuot = 1\ntokens = -1\n") ==
        "q.toml:2:1: unknown key \"max_wrokers\" in pool; did you mean \"max_workers\"?\n"
        "q.toml:4:1: handlers.a: command is missing\n"
        "q.toml:5:3: unknown key \"timeuot\" in handlers.a; did you mean \"timeout\"?\n"
        "q.toml:6:10: handlers.a.tokens: must be from 0 to 1000000000, not -1");
}

TEST_CASE("A key in the wrong place is pointed to the right one") {
  check_sole_errors("", {{"max_workers = 2", "it belongs in [pool]"},
                         {"groups.a.max_waiting = 2", "it belongs in [queues.NAME]"},
                         {"[handler.a]", "did you mean \"handlers\"?"},
                         {"retention.zzz = 1", "the keys are succeeded, max_size"},
                         {"[handlers]\ncommand = 'x'", "needs a name, as in [handlers.NAME]"},
                         {"[[handlers]]", "must be tables such as [handlers.NAME], not a list"},
                         {"[groups.mail.example]", "goes in quotes, as \"mail.example\""},
                         {"pool = 4", "must be a table, not a number"}});
}

TEST_CASE("Values are held to their types and ranges") {
  check_sole_errors("", {{"pool = { min_workers = 5, max_workers = 2 }", "5 is more than max_workers, 2"},
                         {"pool.max_workers = 0", "must be from 1"},
                         {"pool.max_workers = '4'", "\"auto\" or a number without quotes"},
                         {"pool.min_workers = 1.5", "must be a whole number"},
                         {"pool.min_workers = 4294967297", "must be from 0"},
                         {"pool.idle_grace = -1", "negative"},
                         {"pool.idle_grace = nan", "is not a duration"},
                         {"pool.idle_grace = 1e300", "too long"},
                         {"pool.idle_grace = 00:00:30", "not a date or time"},
                         {"memory.aware = 'yes'", "true or false"},
                         {"memory.limit = 0", "at least 1B"},
                         {"memory.profile = 'laptop'", "\"server\" or \"desktop\""},
                         {"redis.lease = '500ms'", "at least 1s"},
                         {"redis.namespace = '{a}'", "braces"},
                         {"redis.url = ''", "empty"},
                         {"redis.state_dir = ''", "empty"},
                         {"redis.tls.cert = 'me.pem'", "needs key"},
                         {"groups.a.rate_limit = 5", "a rate such as"},
                         {"[groups.\"a\\nb\"]", "control character"},
                         {"[queues.\"\"]", "must not be empty"},
                         {"[queues." + std::string(257, 'q') + "]", "the limit is 256"}});
}

TEST_CASE("A handler is checked") {
  check_sole_errors("[handlers.a]\n", {{"command = []", "must start with a program"},
                                       {"command = ' '", "must not be empty"},
                                       {"command = ['sleep', 1]", "command[1]: must be a string"},
                                       {R"(command = ["a\u0000b"])", "NUL"}});
  check_sole_errors("[handlers.a]\ncommand = 'true'\n", {{"concurrency = 2", "needs mode = \"warm\""},
                                                         {"concurrency = 2\nmode = 'wram'", "\"exec\" or \"warm\""},
                                                         {"timeout = 0", "at least 1ms"},
                                                         {"max_attempts = 0", "must be from 1"},
                                                         {"backoff = []", "at least one"},
                                                         {"backoff = ['1s', 'soon']", "backoff[1]"},
                                                         {"env = { PORT = 80 }", "must be a string in quotes"},
                                                         {"env = { 'A=B' = 'c' }", "contain ="},
                                                         {R"(env = { A = "\u0000" })", "NUL"}});
}

TEST_CASE("A workflow is checked, by line") {
  check_sole_errors("",
                    {{"[workflows.w]", "steps is missing"},
                     {"workflows.w.steps = []", "at least one step"},
                     {"workflows.w = { on_failure = 'h', steps = [{ name = 's', end = true }] }", "unknown handler"},
                     {"workflows.w.steps = 'a'", "a list of tables"}});
  check_sole_errors(
      "handlers.plan.command = 'true'\n[workflows.tree]\nsteps = [{ name = 'first', handler = 'plan' },\n",
      {{"{ name = 'b', handler = 'plna' }",
        "q.toml:4:25: workflows.tree.steps[1].handler: unknown handler \"plna\"; did you mean \"plan\"?"},
       {"{ name = 'b', start_workflows = 'k', workflow = 'tre' }", "unknown workflow \"tre\"; did you mean \"tree\"?"},
       {"{ name = 'b', on = { go = 'frist' } }", "on.go: unknown step \"frist\"; did you mean \"first\"?"},
       {"{ name = 'first', handler = 'plan' }", "q.toml:4:10: workflows.tree.steps[1].name: duplicate"},
       {"{ handler = 'plan' }", "name is missing"},
       {"'plan'", "must be a table"},
       {"{ name = 'b' }", "does nothing"},
       {"{ name = 'b', on = {} }", "at least one event"},
       {"{ name = 'b', for_each = 'k' }", "needs handler"},
       {"{ name = 'b', start_workflows = 'k' }", "needs workflow"},
       {"{ name = 'b', workflow = 'tree' }", "needs start_workflows"},
       {"{ name = 'b', handler = 'plan', result = 'r' }", "needs for_each or start_workflows"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', result = '_r' }", "must not start with _"},
       {"{ name = 'b', handler = 'plan', start_workflows = 'k', workflow = 'tree' }", "contradicts start_workflows"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', on = { go = 'b' } }", "contradicts for_each"},
       {"{ name = 'b', handler = 'plan', on_error = 'frist' }", "on_error: unknown step \"frist\"; did you mean"},
       {"{ name = 'b', on = { go = 'b' }, timeout = 1, on_timeout = 'c' }", "on_timeout: unknown step"},
       {"{ name = 'b', handler = 'plan', compensate = 'plna' }", "compensate: unknown handler"},
       {"{ name = 'b', handler = 'plan', errors = '_e' }", "must not start with _"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', result = 'r', errors = 'r' }", "same key as result"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', max_failures = '101%' }", "a share from"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', max_failures = 'nan%' }", "a share from"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', max_failures = '3' }", "a number without quotes"},
       {"{ name = 'b', handler = 'plan', for_each = 'k', max_failures = -1 }", "must be from 0"},
       {"{ name = 'b', handler = 'plan', sleep = '1s' }", "contradicts handler"},
       {"{ name = 'b', on = { go = 'b' }, sleep = '1s' }", "set timeout"},
       {"{ name = 'b', on = { go = 'b' }, end = true }", "contradicts on"}},
      "]");
}

TEST_CASE("A syntax error comes with its likely remedy") {
  check_sole_errors("# first\n", {{"timeout = 30s", "q.toml:2:"},
                                  {"timeout = 30s", "go in quotes"},
                                  {"aware = True", "lower case"},
                                  {"cost_budget = 1,000", "write numbers as"},
                                  {"a = 1 ; why", "starts with #"},
                                  {"a = ['x' 'y']", "is a comma"},
                                  {"a = 1\rb = 2", "line endings"},
                                  {"mode = warm", "go in quotes"},
                                  {"[groups.tenant:*]", "[groups.\"tenant:*\"]"},
                                  {"mode = “warm”", "straight quotes"},
                                  {"command = \"C:\\queue\"", "backslash"},
                                  {"a = 1\na = 2", "redefine"},
                                  {"# caf\xe9", "q.toml:2:6: this is not UTF-8"}});
  CHECK_THAT(errors_in("\xff\xfe["), Contains("UTF-16"));
}

TEST_CASE("No error shows any part of a password") {
  for (const std::string& text :
       std::vector<std::string>{"redis.url = 'http://u:ZZ@host'",
                                "redis.url = redis://u:ZZ@host",
                                R"(redis.url = "redis://u:Z\Z@host")",
                                R"(redis.url = "redis://u:Z"Z@host")",
                                "redis.url = 'redis://u:ZZ@host\n",
                                "redis = 'redis://u:ZZ@host'",
                                "redis.lease = 'redis://u:Z@Z@host'",
                                "redis.lease = 'redis://u:" + std::string(99, 'Z') + "@host'",
                                "'redis://u:ZZ@host' = 1",
                                "redis.password = 'ZZ'",
                                "handlers.a.env = ['KEY=ZZ']",
                                "redis.lease = 'redis://h?password=ZZ'",
                                "redis.lease = 'redis://u:Z@h?db=1&Sentinel_Password=Z Z&Z@Z'",
                                R"(redis.lease = 'redis://h?password=Z"Z')",
                                "memory.profile = 'h?password=" + std::string(99, 'Z') + "'",
                                "'redis://h?password=ZZ' = 1",
                                "[handlers.'redis://h?password=Z Z']",
                                "redis.url = 'h?password=ZZ'",
                                R"(redis.url = "h?password=Z\Z")",
                                "redis.url = 'redis+sentinel://h/jobs&sentinel_password=ZZ'",
                                "redis.url = 'unix:///redis.sock;password=ZZ'"}) {
    CAPTURE(text);
    CHECK_THAT(errors_in(text), Catch::StartsWith("q.toml:1:") && !Contains("Z"));
  }
}

TEST_CASE("A certificate's name has no scheme or port, and replicas are a number or auto") {
  check_sole_errors("[redis]\n", {{"tls.server_name = 'host:6380'", "without a scheme or port"},
                                  {"tls.server_name = 'rediss://host'", "without a scheme or port"},
                                  {"wait_replicas = 'all'", R"(must be "auto" or a number)"},
                                  {"wait_replicas = -1", "must be from 0 to 1000"}});
}

TEST_CASE("Deep nesting is refused, but brackets and dots in strings and comments are not nesting") {
  for (const std::string& text : {"a = " + repeated("[", 100'000), "a = " + repeated("{a=", 100'000),
                                  repeated("a.", 100'000) + "a = 1", "[" + repeated("\"a\".", 100'000) + "a]"}) {
    CHECK_THAT(errors_in(text), Contains("nesting is deeper"));
  }
  const std::string noise = repeated("[{.", 50);
  CHECK(errors_in("# it's " + noise + "\nhandlers.a.command = [\"\\\"" + noise + "\", '\\', '''\n'" + noise +
                  "'''', '" + noise + "']")
            .empty());
}

TEST_CASE("A damaged file loads, or gives errors that each have a position") {
  const std::string sound =
      "[pool]\nmax_workers = 2\n[handlers.a]\ncommand = ['x']\nenv = { A = 'b' }\n[workflows.w]\n"
      "steps = [{ name = 's', handler = 'a', on = { go = 's' } }]\n";
  constexpr std::string_view marks = "[]{}=.,'\"\n#a1 ";
  std::mt19937 random(4);
  for (int round = 0; round < 2000; ++round) {
    std::string text = sound;
    text.replace(random() % text.size(), random() % 3, 1, marks[random() % marks.size()]);
    const std::string errors = errors_in(text);
    if (errors.empty()) continue;
    CAPTURE(text, errors);
    for (const std::string_view line : split(errors, '\n')) REQUIRE(line.starts_with("q.toml:"));
  }
}

TEST_CASE("What could never start is a warning") {
  const std::string handler = "[handlers.a]\ncommand = 'true'\n";
  const std::string step = handler + "[[workflows.w.steps]]\nname = 's'\nhandler = 'a'\n";
  const Expectations cases{
      {handler + "concurrency_group = 'g'\ncost_units = 5\n[groups.g]\ncost_budget = 4",
       "q.toml:4:14: warning: handlers.a.cost_units: its jobs can never start: a cost of 5 exceeds "
       "groups.g.cost_budget, 4"},
      {handler +
           "concurrency_group = 't:1'\ntokens = 11\n[groups]\n'*'.token_rate = '99/1s'\n't:*'.token_rate = '10/1s'",
       "11 tokens exceed groups.\"t:*\".token_rate, 10/1s"},
      {handler + "concurrency_group = 'g'\n[groups.g]\nconcurrency_limit = 0", "groups.g.concurrency_limit is 0"},
      {handler + "concurrency_limit = 0", "the limit is 0"},
      {handler + "[queues.default]\nrate_limit = '0/1s'", "queues.default.rate_limit is 0"},
      {handler + "memory = '2GiB'\n[memory]\nlimit = '1GiB'", "2GiB exceeds memory.limit, 1GiB"},
      {handler + "memory = '2GiB'\n[pool]\nworker_memory = '1GiB'", "exceeds pool.worker_memory"},
      {handler + "memory = '2GiB'\nmemory_limit = '1GiB'", "exceeds memory_limit"},
      {handler + "memory_limit = 512", "give a unit"},
      {step + "queue = 'q'\ncost_units = 3\n[queues.q]\ncost_budget = 2", "exceeds queues.q.cost_budget"},
      {step + "cost_units = 3\n[workflows.w]\nmax_cost_units = 2", "exceeds the workflow's max_cost_units"},
      {step + "max_failures = 1", "max_failures: has no effect"},
      {step + "errors = 'e'", "errors: is always empty"},
      {step + "timeout = '1s'", "set its handler's timeout"},
      {step + "on = { go = 's' }\non_timeout = 's'", "on_timeout: has no effect"},
      {"workflows.w.steps = [{ name = 's', sleep = 1, on_error = 's' }]", "on_error: has no effect"},
      {handler + "[workflows.w]\nsteps = [{ name = 's', end = true, compensate = 'a' }]", "compensate: has no effect"},
      {"workflows.w = { deadline = '1m', steps = [{ name = 's', sleep = '1h' }] }", "deadline of 1m comes first"},
      {"workflows.w.steps = [{ name = 's', end = true, tokens = 1 }]", "no effect"}};
  for (const auto& [text, wanted] : cases) {
    CAPTURE(text);
    const auto warnings = parse_config(text, "q.toml").warnings;
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0], Contains(wanted));
  }
  const std::string exact_name_wins =
      "concurrency_group = 'g'\ncost_units = 4\n[groups]\ng.cost_budget = 4\n'g*'.cost_budget = 1";
  CHECK(parse_config(handler + exact_name_wins, "q.toml").warnings.empty());
}

}  // namespace
}  // namespace queue
