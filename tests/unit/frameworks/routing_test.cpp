#include <map>
#include <random>

#include "core/input_limits.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/frameworks/routed.hpp"

namespace queue::routed {
namespace {

constexpr std::array all_frameworks{Framework::sidekiq, Framework::celery, Framework::laravel};

/// A job whose second argument is `tenant`, after one that must be skipped.
std::string job_for_tenant(Framework framework, std::string_view tenant, std::string_view skipped = "") {
  if (framework == Framework::laravel) {
    return laravel_job(fmt::format(R"(O:7:"App\Job":2:{{s:1:"0";s:{}:"{}";s:1:"1";s:{}:"{}";}})", skipped.size(),
                                   skipped, tenant.size(), tenant));
  }
  const std::string args = fmt::format("[{},{}]", json_string(skipped), json_string(tenant));
  return framework == Framework::sidekiq ? sidekiq_job(args) : celery_task(args);
}

std::string_view tenant_template(Framework framework) {
  return framework == Framework::laravel ? "tenant:{data.1}" : "tenant:{args.1}";
}

TEST_CASE("A class's entry gives the job's options", "[messages]") {
  HandlerConfig handler = handler_with(Framework::sidekiq, "other");
  handler.jobs["Summarize*"] = {"{args.0}/{args.1}/x", "openai", 5, 70, 1_MiB, 1s, -2};
  const PushOptions expected{.queue = "default",
                             .group = "a/2/x",
                             .concurrency_group = "openai",
                             .cost = 5,
                             .tokens = 70,
                             .memory = 1_MiB,
                             .priority = -2};
  CHECK(route_message(handler, sidekiq_job(R"(["a",2])")).options == expected);
  CHECK(route_message(handler, sidekiq_job(R"(["a","2"])")).options == expected);
  handler.jobs.clear();
  CHECK(route_message(handler, sidekiq_job("[]")).options == PushOptions{.queue = "default"});
}

TEST_CASE("A job that lacks an argument is in a shared group, never in none", "[messages]") {
  for (const auto* args : {"[]", "[null]", R"([""])", "[[1]]", "[{}]"}) {
    CAPTURE(args);
    const Routing routing = route(Framework::sidekiq, sidekiq_job(args), "tenant:{args.0}");
    CHECK(routing.options.group == "tenant:");
    CHECK(routing.lacks == "args.0");
    CHECK(route(Framework::sidekiq, sidekiq_job(args), "{args.0}").options.group == "{args.0}");
  }
}

TEST_CASE("What only a framework's parser takes is readable", "[messages]") {
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  for (const std::string_view odd : {std::string_view(deep),
                                     {"[NaN,-Infinity,Infinity]"},
                                     {R"("\ud800 \q")"},
                                     {"\"\xff\t\""},
                                     {R"({"a\"":"\\","":{}})"}}) {
    const std::string args = fmt::format(R"([{}, "\u0061\ud83d\ude80"])", odd);
    CHECK(argument(Framework::sidekiq, sidekiq_job(args), "args.1") == "a🚀");
    CHECK(argument(Framework::celery, celery_task(args), "args.1") == "a🚀");
  }
  std::string nested;
  for (int depth = 0; depth < 50'000; ++depth) nested += "a:1:{i:0;";
  const std::string command =
      fmt::format(R"(O:1:"A":2:{{s:1:"a";{}N;{}s:1:"b";i:7;}})", nested, std::string(50'000, '}'));
  CHECK(argument(Framework::laravel, laravel_job(command), "data.b") == "7");
  CHECK(route(Framework::sidekiq, R"( {"class":"A", "cl\u0061ss" : "B"} )").job_class == "B");
}

TEST_CASE("A message that cannot be read has a reason, and quotes nothing", "[messages]") {
  for (const Framework framework : all_frameworks) {
    const std::string whole = job_for_tenant(framework, "secret");
    std::vector<std::string> broken{"null",
                                    "[]",
                                    "{}",
                                    "secret",
                                    whole + "x",
                                    R"({"class":1,"body":1,"job":1})",
                                    whole.substr(0, whole.size() - 1) + R"(,"a":[1,,2]})",
                                    whole.substr(0, whole.size() - 1) + R"(,"a":[1}})"};
    for (std::size_t size = 0; size < whole.size(); ++size) broken.push_back(whole.substr(0, size));
    for (const std::string& message : broken) {
      CAPTURE(message);
      const Routing routing = route(framework, message);
      REQUIRE_THAT(routing.fault.value_or(""), Catch::StartsWith("not a ") && !Catch::Contains("secret"));
      REQUIRE(routing.job_class.empty());
    }
  }
}

TEST_CASE("Any value gives a valid group, the same in each framework and distinct from others", "[messages]") {
  const std::array<std::string, 14> pieces{"a", "*",    "\"",  "\\", "\n", std::string(1, '\0'), "\xc2\x85", "\\n",
                                           "}", "東京", "\";", "~",  "🚀",  std::string(120, 'x')};
  std::mt19937 random(19);
  const auto some_text = [&] {
    std::string text;
    for (auto count = 1 + random() % 5; count > 0; --count) text += pieces.at(random() % pieces.size());
    return text;
  };
  std::map<std::string, std::string> tenants_by_group;
  const auto group_of = [&](const std::string& tenant) {
    CAPTURE(tenant);
    std::optional<std::string> group;
    for (const Framework framework : all_frameworks) {
      const Routing routing =
          route(framework, job_for_tenant(framework, tenant, some_text()), tenant_template(framework));
      if (!group) group = routing.options.group;
      REQUIRE(routing.options.group == group);
    }
    REQUIRE_NOTHROW(check_name("group", group.value()));
    REQUIRE_THAT(*group, Catch::StartsWith("tenant:") && !Catch::EndsWith("*"));
    REQUIRE(tenants_by_group.try_emplace(*group, tenant).first->second == tenant);
    return *group;
  };
  // The second call is a tenant that takes the name of another's group.
  for (int round = 0; round < 300; ++round) group_of(group_of(some_text()).substr(7));
  CHECK(group_of("Größe \"東京\" a*b") == "tenant:Größe \"東京\" a*b");
  CHECK(argument(Framework::sidekiq, sidekiq_job(R"(["\ud800"])"), "args.0") !=
        argument(Framework::sidekiq, sidekiq_job(R"(["\ud801"])"), "args.0"));
}

TEST_CASE("A damaged message gives either a reason or valid names", "[messages]") {
  std::mt19937 random(19);
  const std::string_view marks = "\"\\{}[]:;,09 uRrCa\xff";
  for (const Framework framework : all_frameworks) {
    int readable = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string message = job_for_tenant(framework, "acme", "x");
      message.replace(random() % message.size(), random() % 3, random() % 3, marks[random() % marks.size()]);
      CAPTURE(message);
      const Routing routing = route(framework, message, tenant_template(framework));
      if (routing.fault) continue;
      ++readable;
      REQUIRE_NOTHROW(check_name("class", routing.job_class));
      REQUIRE_NOTHROW(check_name("group", routing.options.group.value()));
    }
    CHECK(readable > 500);
  }
}

}  // namespace
}  // namespace queue::routed
