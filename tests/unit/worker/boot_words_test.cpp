#include "worker/runners/boot_words.hpp"

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

TEST_CASE("A boot's error outlasts the stack trace that follows it") {
  const auto [error, frame] = GENERATE(table<std::string, std::string>({
      {"/app/boot.rb:3:in `fetch': key not found (KeyError)", "\tfrom /gems/railties/engine.rb:667:in `load'"},
      {"/app/boot.rb:3:in 'Hash#fetch': no method 'x'", "/gems/railties/engine.rb:667:in 'Kernel#load'"},
      {"PHP Fatal error:  Uncaught Error", "#12 /app/artisan(13): Kernel->handle()"},
      {"Error: no such module", "    at Module._load (node:internal/modules/cjs/loader:922:27)"},
  }));
  BootWords words;
  words.add(error);
  words.add(frame);
  CHECK(!words.shortened());
  for (int count = 0; count < 300; ++count) words.add(frame);
  words.add("# the end");
  CHECK(words.shortened() == error + '\n' + frame + "\n# the end\n");

  for (int count = 0; count < 300; ++count) words.add(error);
  CHECK(words.shortened().value_or("").size() == 2048);
}

}  // namespace
}  // namespace queue
