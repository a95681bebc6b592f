#include "config/load.hpp"
#include "core/error.hpp"
#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using FrameworkCases = std::vector<std::pair<std::string, std::string>>;

std::string handler_of(const std::string& framework, const std::string& name = "app") {
  return "[handlers." + name + "]\ncommand = 'w'\nframework = '" + framework + "'\n";
}

/// The errors, else the warnings, a line each.
std::string remarks_on(const std::string& text) {
  try {
    std::string lines;
    for (const auto& warning : parse_config(text, "q.toml").warnings) lines += (lines.empty() ? "" : "\n") + warning;
    return lines;
  } catch (const InputError& error) {
    return error.what();
  }
}

void check_sole_remarks(bool are_warnings, const FrameworkCases& cases) {
  for (const auto& [text, wanted] : cases) {
    CAPTURE(text);
    const std::string remarks = remarks_on(text);
    CHECK_THAT(remarks, Catch::Contains(wanted) && !Catch::Contains("\n"));
    CHECK((remarks.find("warning: ") != std::string::npos) == are_warnings);
  }
}

TEST_CASE("The keys of a framework's handler must fit together") {
  const std::string plain = "[handlers.app]\ncommand = 'w'\n";
  const std::string sidekiq = handler_of("sidekiq");
  check_sole_remarks(
      false,
      {{plain + "from = 'a'", "q.toml:3:8: handlers.app.from: needs framework"},
       {plain + "source.prefix = 'a'", "handlers.app.source: needs framework"},
       {plain + "jobs.A.cost_units = 2", "handlers.app.jobs: needs framework"},
       {handler_of("resque") + "from = 'a'\nconcurrency = 2", R"(must be "sidekiq", "celery" or "laravel")"},
       {sidekiq + "mode = 'exec'\nconcurrency = 2", "mode: contradicts framework"},
       {handler_of("laravel") + "concurrency = 2", "must be 1 for Laravel"},
       {sidekiq + "from = ['a', 'b', 'a']", R"(from: lists "a" twice)"},
       {sidekiq + handler_of("sidekiq", "b") + "from = ['x', 'default']", R"(handlers.app reads the queue "default")"},
       {"redis.url = 'redis://localhost'\n" + sidekiq + handler_of("sidekiq", "b") +
            "source.url = 'redis://:secret@127.0.0.1:6379/0'",
        "give each queue one handler"},
       {sidekiq + handler_of("sidekiq", "b") + "source.url = 'http://x'", "handlers.b.source.url"},
       {sidekiq + "source = { url = 'rediss://h', tls.cert = 'c' }", "source.tls.cert: needs key"},
       {sidekiq + "source = 'redis://h'", "must be a table such as { url ="}});
  for (const auto* other :
       {"from = 'b'", "source.prefix = 'b:'", "source.url = '${OTHER}'", "source.url = 'redis://h/1'"}) {
    CHECK(remarks_on("redis.url = 'redis://h'\n" + sidekiq + handler_of("sidekiq", "b") + other).empty());
  }
  CHECK(remarks_on(sidekiq + "mode = 'warm'\n" + handler_of("laravel", "b")).empty());
}

TEST_CASE("An interpreter's flag that would keep the shim out is an error, and no other flag is") {
  const auto handler = [](const std::string& framework, const std::string& command) {
    return "[handlers.app]\nframework = '" + framework + "'\ncommand = " + command + "\n";
  };
  check_sole_remarks(
      false, {{handler("laravel", "['php', '-n', 'artisan', 'queue:work']"), R"("-n" would keep our shim out)"},
              {handler("laravel", "'cd a && php8.2 -d auto_prepend_file=b artisan queue:work'"), "auto_prepend_file=b"},
              {handler("laravel", "'php -c a.ini --no-php-ini /srv/artisan -v queue:work'"), "--no-php-ini"},
              {handler("celery", "'/venv/bin/python3 -W error -uIm celery -A a worker'"), "-uIm"},
              {handler("laravel", "'php --define auto_prepend_file=b artisan queue:work'"), "auto_prepend_file=b"},
              {handler("celery", "'nice python -Es /usr/bin/celery worker'"), "-Es"},
              {handler("sidekiq", "'ruby -I lib --disable=rubyopt bin/bundle exec sidekiq'"), "--disable=rubyopt"}});
  for (const std::string& text : {handler("laravel", "'php -dopcache.enable=1 artisan queue:work -n'"),
                                  handler("laravel", "'php -n artisan migrate'"), handler("laravel", "'php -d'"),
                                  handler("celery", "'python -I prepare.py && python -u -WIgnore -m celery worker -E'"),
                                  handler("sidekiq", "'ruby -n -Ilib bin/sidekiq'")}) {
    CAPTURE(text);
    CHECK(remarks_on(text).empty());
  }
}

TEST_CASE("A group's template must suit its framework") {
  const auto with = [](const std::string& framework, const std::string& group) {
    return handler_of(framework) + "jobs.A.group = '" + group + "'";
  };
  check_sole_remarks(false,
                     {{with("sidekiq", "t:{args.0"), "q.toml:4:16: handlers.app.jobs.A.group: \"t:{args.0\" has a"},
                      {with("sidekiq", "t:args.0}"), "stray brace"},
                      {with("sidekiq", "t:{{args.0}}"), "stray brace"},
                      {with("sidekiq", "t:{args[0]}"), "{args[0]} names no argument"},
                      {with("sidekiq", "t:{}"), "names no argument"},
                      {with("sidekiq", "t:{args.0.}"), "names no argument"},
                      {with("sidekiq", "t:{ args.0 }"), "names no argument"},
                      {with("celery", "t:{args.tenant}"), "needs a position"},
                      {with("celery", "t:{data.a}"), "a Celery job has no {data.a}"},
                      {with("laravel", "t:{args.0}"), "as in {data.tenant}"},
                      {with("laravel", "t:*"), "must not end in *"}});
  for (const auto* group : {"fixed", "{args.0}", "a:{args.10.b.0}:{kwargs.c}!"}) {
    CHECK(remarks_on(with("celery", group)).empty());
  }
}

TEST_CASE("A slip in a framework's tables gets advice") {
  const std::string celery = handler_of("celery");
  check_sole_remarks(false,
                     {{celery + "[handlers.app.jobs.app.summarize]", R"(in quotes, as "app.summarize")"},
                      {celery + "[handlers.app.jobs.shop.pool.group_sync]\ntokens = 1", R"("shop.pool.group_sync")"},
                      {celery + R"([handlers.app.jobs."App\tasks"])", "'single quotes'"},
                      {celery + R"([handlers.app.jobs."App\Jobs\Sum"])", "'single quotes'"},
                      {celery + R"([handlers.app.jobs.App\Jobs\Sum])", "goes in single quotes"},
                      {celery + "[handlers.app.jobs]\ngroup = 'a'", "the table needs a name"},
                      {celery + "group = 'a'", "it belongs in [handlers.NAME.jobs.NAME]"},
                      {celery + "prefix = 'a'", "it belongs in [handlers.NAME.source]"},
                      {celery + "queues = ['a']", R"(did you mean "from"?)"},
                      {celery + "source.namespace = 'a'", R"(did you mean "prefix"?)"},
                      {celery + "jobs.a.cost = 1", R"(did you mean "cost_units"?)"},
                      {celery + "jobs.a.max_attempts = 1", "it belongs in [handlers.NAME]"}});
}

TEST_CASE("What a framework's handler could never start or match is a warning") {
  const std::string laravel = handler_of("laravel");
  const std::string costly =
      laravel + "jobs.A = { group = 't:{data.t}', cost_units = 5 }\n[groups]\n't:*'.cost_budget = 4\n";
  check_sole_remarks(
      true, {{costly, R"(jobs.A.cost_units: its jobs can never start: a cost of 5 exceeds groups."t:*".cost_budget)"},
             {laravel + "concurrency_group = 'g'\njobs.A.tokens = 11\n[groups.g]\ntoken_rate = '10/1s'", "11 tokens"},
             {laravel + "jobs.A.concurrency_group = 'g'\n[groups.g]\nconcurrency_limit = 0", "concurrency_limit is 0"},
             {laravel + "jobs.A.cost_units = 3\n[queues.default]\ncost_budget = 2", "queues.default.cost_budget"},
             {laravel + "from = ['a', 'b']\n[queues.b]\nrate_limit = '0/1s'", "queues.b.rate_limit is 0"},
             {laravel + "jobs.A.memory = '2GiB'\n[memory]\nlimit = '1GiB'", "2GiB exceeds memory.limit"},
             {laravel + "jobs.A.concurrency_group = 'key:{data.key}'", "only group is a template"},
             {laravel + R"(jobs.'App\\A'.tokens = 1)", "write each backslash once"},
             {laravel + R"(jobs.'\App\A'.tokens = 1)", "leave out the backslash"},
             {laravel + "jobs.'*Job'.tokens = 1", "only at the end"},
             {laravel + "from = 'default,mailers'", "list each"},
             {laravel + "source = { url = 'redis://h', tls.ca = 'c' }", "use rediss://"},
             {laravel + "source.tls.ca = 'c'", "has no effect without source.url"},
             {laravel + "[handlers.b]\ncommand = 'x'\non_dead = 'app'", "only that framework's messages"}});
  CHECK(remarks_on(costly + "'t:big'.cost_budget = 9").empty());
}

}  // namespace
}  // namespace queue
