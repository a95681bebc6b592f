#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <functional>
#include <future>

#include "core/file.hpp"
#include "core/json_text.hpp"
#include "core/line_writer.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/temp_folder.hpp"

namespace queue {
namespace {

using Catch::Contains;

struct TestPipe {
  TestPipe() { REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0); }
  ~TestPipe() {
    close_reader();
    close_writer();
  }
  TestPipe(const TestPipe&) = delete;
  TestPipe& operator=(const TestPipe&) = delete;

  void close_reader() { ::close(std::exchange(ends[0], -1)); }
  void close_writer() { ::close(std::exchange(ends[1], -1)); }
  [[nodiscard]] std::string read_all() const { return read_descriptor(ends[0], "the pipe", 64U << 20U); }

  std::array<int, 2> ends{-1, -1};
};

/// The log is global to a process, so each use gets one of its own.
pid_t start_logging_child(const TestPipe& pipe, const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::dup2(pipe.ends[1], STDERR_FILENO);
  ::close(pipe.ends[0]);
  std::signal(SIGPIPE, SIG_DFL);
  body();
  log::finish();
  ::_exit(0);
}

bool exits_cleanly(pid_t child) {
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

std::string logged_by(const std::function<void()>& body) {
  TestPipe pipe;
  const pid_t child = start_logging_child(pipe, body);
  pipe.close_writer();
  std::string text = pipe.read_all();
  CHECK(exits_cleanly(child));
  return text;
}

std::string member_of(std::string_view object, std::string_view key) {
  for (const JsonMember& member : json_members(object)) {
    if (member.key == key) return json_string_value(member.value);
  }
  return "";
}

TEST_CASE("A file is read up to its limit") {
  const TempFolder folder;
  const std::string path = folder.write("five", "12345");
  CHECK(read_file(path, 5) == "12345");
  CHECK_THROWS_WITH(read_file(path, 4), Contains(path) && Contains("limit of 4B"));
  CHECK_THROWS_WITH(read_file("/dev/zero", 1U << 20U), Contains("limit of 1MiB"));
  CHECK_THROWS_WITH(read_file(folder.path(), 5), Contains("Is a directory"));
  CHECK_THROWS_WITH(read_file(path + "x", 5), Contains("No such file"));
  CHECK_FALSE(try_read_file(path + "x", 5));
  CHECK(without_bom("\xef\xbb\xbf{}") == "{}");
}

TEST_CASE("A text line has no colour in a pipe, and a value cannot forge a line or a field") {
  const std::string text = logged_by([] {
    log::start(log::Level::info, log::Format::text);
    log::debug("hidden");
    log::warn("job failed", {{"attempt", 2}, {"job", "a1"}, {"error", "x\" job=b\n\x1b[0m"}});
  });
  CHECK(text.substr(text.find(' ')) ==
        R"( warn  job failed attempt=2 job=a1 error="x\" job=b\n\u001b[0m")" + std::string("\n"));
}

TEST_CASE("A JSON line is an object, whatever its values") {
  const std::string text = logged_by([] {
    log::start(log::Level::debug, log::Format::json);
    log::debug("100% {said}", {{"line", "\"}\n\xff"}, {"attempt", 2}});
  });
  CHECK(member_of(text, "level") == "debug");
  CHECK(member_of(text, "message") == "100% {said}");
  CHECK(member_of(text, "line") == "\"}\n\xef\xbf\xbd");
  CHECK_THAT(text, Catch::EndsWith("\"attempt\":2}\n"));
}

TEST_CASE("A long event becomes lines that a pipe cannot tear, and loses nothing") {
  std::string said;
  for (int count = 0; count < 3000; ++count) said += "é\x01" + std::to_string(count);
  const std::string text = logged_by([&] {
    log::start(log::Level::info, log::Format::json);
    log::info("output", {{"job", "a1"}, {"line", said}});
  });
  std::string joined;
  for (const std::string_view line : split(trimmed(text), '\n')) {
    CHECK(line.size() < PIPE_BUF);
    CHECK(member_of(line, "job") == "a1");
    joined += member_of(line, "line");
  }
  CHECK(joined == said);
}

TEST_CASE("A reader that is gone or stuck neither kills nor holds the process") {
  TestPipe pipe;
  const bool reader_is_gone = GENERATE(true, false);
  if (reader_is_gone) pipe.close_reader();
  CHECK(exits_cleanly(start_logging_child(pipe, [] {
    log::info("before the start");
    log::start(log::Level::info, log::Format::text);
    for (int count = 0; count < 3000; ++count) log::info(std::string(1000, 'x'));
  })));
}

TEST_CASE("Every line is written or counted as dropped, and urgent lines outlast the rest") {
  TestPipe pipe;
  const std::string line = std::string(999, 'x') + '\n';
  constexpr std::size_t lines = 3000;
  std::size_t dropped = 0;
  std::future<std::string> reading;
  {
    log::LineWriter writer(pipe.ends[1], [&](std::size_t count) { dropped += count; });
    CHECK_FALSE(writer.congested());
    bool was_congested = false;
    for (std::size_t count = 0; count < lines; ++count) {
      writer.add(line, false);
      was_congested = was_congested || writer.congested();
    }
    writer.add("urgent\n", true);
    CHECK(was_congested);
    writer.drain();
    CHECK_FALSE(writer.congested());
    reading = std::async(std::launch::async, [&] { return pipe.read_all(); });
  }
  pipe.close_writer();
  const std::string text = reading.get();
  CHECK(dropped > 0);
  CHECK(text.size() / line.size() + dropped == lines);
  CHECK(text.ends_with("x\nurgent\n"));
}

}  // namespace
}  // namespace queue
