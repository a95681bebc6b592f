#include "tests/unit/catch.hpp"
#include "tests/unit/frameworks/routed.hpp"

namespace queue::routed {
namespace {

std::string property_of(std::string_view command, std::string_view path) {
  return argument(Framework::laravel, laravel_job(command), fmt::format("data.{}", path));
}

TEST_CASE("A Laravel command's properties are read as PHP wrote them", "[messages]") {
  // From PHP 8.2. `again`, `second`, `inner` and `list.1` are references; `raw` and `old` are Serializable.
  const std::string command = json_string_value(
      R"("O:7:\"App\\Job\":14:{s:16:\"\u0000App\\Base\u0000tenant\";s:6:\"parent\";s:14:\"\u0000App\\Base\u0000only\";)"
      R"(s:9:\"inherited\";s:15:\"\u0000App\\Job\u0000tenant\";s:3:\"own\";s:8:\"\u0000*\u0000ratio\";d:0.5;s:4:\"plan\";)"
      R"(E:12:\"App\\Plan:Pro\";s:5:\"again\";r:6;s:3:\"raw\";C:7:\"App\\Old\":4:{}\";{}s:3:\"old\";C:7:\"App\\Old\":69:{)"
      R"(a:2:{s:3:\"key\";s:6:\"custom\";s:1:\"o\";O:8:\"stdClass\":1:{s:2:\"id\";i:8;}}}s:5:\"first\";O:8:\"stdClass\":1:{)"
      R"(s:2:\"id\";i:7;}s:6:\"second\";r:14;s:4:\"list\";a:3:{i:0;s:6:\"shared\";i:1;R:18;s:1:\"k\";a:1:{i:5;i:-3;}})"
      R"(s:5:\"inner\";r:12;s:4:\"flag\";b:1;s:4:\"none\";N;}")");
  const ByName<std::string> expected{
      {"tenant", "own"},     {"only", "inherited"},  {"ratio", "0.5"},       {"plan", "Pro"},
      {"again", "Pro"},      {"old.key", "custom"},  {"old.o.id", "8"},      {"first.id", "7"},
      {"second.id", "7"},    {"list.1", "shared"},   {"list.k.5", "-3"},     {"inner.id", "8"},
      {"flag", "true"},      {"raw", "(lacking)"},   {"raw.x", "(lacking)"}, {"none", "(lacking)"},
      {"list", "(lacking)"}, {"first", "(lacking)"}, {"id", "(lacking)"},    {"flag.0", "(lacking)"}};
  for (const auto& [path, text] : expected) {
    CAPTURE(path);
    CHECK(property_of(command, path) == text);
  }
}

TEST_CASE("A model gives its id, and a collection of them does not", "[messages]") {
  const auto* command =
      R"(O:8:"App\Bill":2:{s:7:"account";O:45:"Illuminate\Contracts\Database\ModelIdentifier":4:{s:5:"class";)"
      R"(s:11:"App\Account";s:2:"id";i:42;s:9:"relations";a:0:{}s:10:"connection";N;}s:3:"all";)"
      R"(O:45:"Illuminate\Contracts\Database\ModelIdentifier":2:{s:5:"class";s:11:"App\Account";s:2:"id";a:1:{i:0;i:42;}}})";
  for (const auto* path : {"account", "account.id", "all.id.0"}) CHECK(property_of(command, path) == "42");
  CHECK(property_of(command, "all") == "(lacking)");
}

TEST_CASE("A command that is encrypted or broken lacks its arguments", "[messages]") {
  for (const auto* command :
       {"eyJpdiI6IkxQIiwidmFsdWUiOiJ4In0=", "", R"(O:1:"A":1:{s:1:"a";s:9:"x";})", R"(O:1:"A":1:{s:1:"a";R:2;})",
        R"(O:1:"A":1:{s:1:"a";r:2;})", R"(O:1:"A":1:{s:1:"a";s:99999999999999999999:"x";})"}) {
    CAPTURE(command);
    CHECK(property_of(command, "a") == "(lacking)");
  }
}

TEST_CASE("What a Laravel wrapper carries gives the class and the properties", "[messages]") {
  const auto* wrapper = R"(Illuminate\Events\CallQueuedListener)";
  const std::string listener = laravel_envelope(
      R"(App\Thank)", wrapper,
      R"(O:36:"Illuminate\Events\CallQueuedListener":3:{s:5:"class";s:9:"App\Thank";s:6:"method";s:6:"handle";)"
      R"(s:4:"data";a:1:{i:0;O:8:"App\Paid":1:{s:6:"tenant";s:1:"t";}}})");
  CHECK(route(Framework::laravel, listener).job_class == R"(App\Thank)");
  CHECK(argument(Framework::laravel, listener, "data.tenant") == "t");
  CHECK(argument(Framework::laravel, listener, "data.data.0.tenant") == "t");
  HandlerConfig handler = handler_with(Framework::laravel, "t");
  handler.jobs[wrapper].priority = 3;
  CHECK(route_message(handler, listener).options.priority == 3);

  const std::string mail = laravel_envelope(
      R"(App\Mail\Bill)", R"(Illuminate\Mail\SendQueuedMailable)",
      R"(O:34:"Illuminate\Mail\SendQueuedMailable":1:{s:8:"mailable";O:13:"App\Mail\Bill":1:{s:6:"tenant";i:4;}})");
  CHECK(argument(Framework::laravel, mail, "data.tenant") == "4");
  const std::string closure = laravel_envelope("Closure (web.php:9)", R"(Illuminate\Queue\CallQueuedClosure)", "N;");
  CHECK(route(Framework::laravel, closure).job_class == "Closure (web.php:9)");
  CHECK(route(Framework::laravel, laravel_envelope("Invoice 77", R"(App\Job)", "N;")).job_class == R"(App\Job)");
}

TEST_CASE("A Laravel job that is pushed by name has its data in JSON", "[messages]") {
  const auto* job = R"({"displayName":"App\\Sync","job":"App\\Sync@fire","data":{"to":{"id":7},"command":"ls"}})";
  CHECK(route(Framework::laravel, job).job_class == R"(App\Sync)");
  CHECK(argument(Framework::laravel, job, "data.to.id") == "7");
}

}  // namespace
}  // namespace queue::routed
