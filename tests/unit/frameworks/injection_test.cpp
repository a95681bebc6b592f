#include "frameworks/injection.hpp"

#include <algorithm>
#include <filesystem>

#include "config/framework.hpp"
#include "core/file.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/temp_folder.hpp"

namespace queue {
namespace {

using Places = std::vector<std::string>;
constexpr std::array one_shim_file{ShimFolder::File{"shim.rb", "puts 1\n"}};

/// The loading variable that a process gets, with DIR for the shim's folder.
std::string value_after_injection(Framework framework, std::optional<std::string> old) {
  const std::string start = std::string(loading_variable(framework)) + '=';
  Launch launch{.environment = {"QUEUE_SHIM=stale"}};
  if (old) launch.environment.push_back(start + *old);
  const ShimFolder folder = inject_shim({.framework = framework}, launch);
  REQUIRE(launch.environment.size() == 3);
  std::string line = *std::ranges::find_if(launch.environment, [&](auto& each) { return each.starts_with(start); });
  return line.replace(line.find(folder.path()), folder.path().size(), "DIR").substr(start.size());
}

TEST_CASE("Injection adds the shim to what the interpreter loads, and changes nothing else of that") {
  CHECK(value_after_injection(Framework::sidekiq, {}) == "-rDIR/shim.rb");
  CHECK(value_after_injection(Framework::sidekiq, "--yjit") == "-rDIR/shim.rb --yjit");
  CHECK(value_after_injection(Framework::celery, "") == "DIR");
  CHECK(value_after_injection(Framework::celery, "/a:/b") == "DIR:/a:/b");
  CHECK(value_after_injection(Framework::laravel, {}) == ":DIR");
  CHECK(value_after_injection(Framework::laravel, "") == "DIR");
  CHECK(value_after_injection(Framework::laravel, "/a") == "/a:DIR");
}

TEST_CASE("A process gets the files of its framework's shim, and no others") {
  const auto framework = GENERATE(Framework::sidekiq, Framework::celery, Framework::laravel);
  Launch launch;
  const ShimFolder folder = inject_shim({.framework = framework}, launch);
  ByName<std::string> written;
  for (const auto& file : std::filesystem::directory_iterator(folder.path()))
    written[std::string(name_of(framework)) + '/' + file.path().filename().string()] = read_file(file.path(), 1 << 20);
  ByName<std::string> embedded;
  for (const auto& [path, text] : shim_files()) {
    if (path.starts_with(name_of(framework))) embedded.emplace(path, text);
  }
  CHECK(!written.empty());
  CHECK(written == embedded);
}

TEST_CASE("A TMPDIR that the loading variables cannot name is passed over") {
  const Places usual{"/tmp", "/dev/shm"};
  const char* unfit = GENERATE(as<const char*>(), nullptr, "", "relative", "/my files", "/a:b", "/a$b", "/a*", "/tmp");
  CHECK(places_for_shims(unfit) == usual);
  CHECK(places_for_shims("/var/tmp/my_app-1.2") == Places{"/var/tmp/my_app-1.2", "/tmp", "/dev/shm"});
}

TEST_CASE("A shim goes to the first place that takes it, and an error names each that did not") {
  const TempFolder temp;
  const std::string missing = temp.path() + "/missing";
  const std::string file = temp.write("file", "");
  CHECK(ShimFolder(Places{missing, temp.path()}, one_shim_file).path().starts_with(temp.path() + "/queue-shim-"));
  CHECK_THROWS_WITH(ShimFolder(Places{missing, file}, one_shim_file),
                    Catch::Contains(missing + ": No such file") && Catch::Contains(file + ": Not a directory"));
}

TEST_CASE("A shim that cannot be written whole leaves nothing") {
  const TempFolder temp;
  const std::array twice{one_shim_file[0], one_shim_file[0]};
  CHECK_THROWS_AS(ShimFolder(Places{temp.path()}, twice), LaunchError);
  CHECK(std::filesystem::is_empty(temp.path()));
}

TEST_CASE("A new shim removes those that nobody holds, and follows no link") {
  const TempFolder temp;
  const Places places{temp.path()};
  const ShimFolder held(places, one_shim_file);
  const std::string abandoned = temp.write("queue-shim-old/shim.rb", "");
  const std::string unrelated = temp.write("data/kept", "");
  std::filesystem::create_directory_symlink(temp.path() + "/data", temp.path() + "/queue-shim-link");
  const ShimFolder next(places, one_shim_file);
  CHECK(!std::filesystem::exists(abandoned));
  CHECK(std::filesystem::exists(unrelated));
  CHECK(read_file(held.path() + "/shim.rb", 100) == "puts 1\n");
}

}  // namespace
}  // namespace queue
