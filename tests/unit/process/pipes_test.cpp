#include "process/pipes.hpp"

#include <rapidcheck.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "tests/unit/catch.hpp"

namespace queue {
namespace {

using Pieces = std::vector<std::pair<std::string, bool>>;

Pieces pieces_of(std::string_view text, std::size_t limit, std::size_t chunk) {
  Pieces pieces;
  LineSplitter splitter(limit, [&](std::string_view line, bool whole) { pieces.emplace_back(line, whole); });
  for (std::size_t start = 0; start < text.size(); start += chunk) splitter.feed(text.substr(start, chunk));
  splitter.finish();
  return pieces;
}

TEST_CASE("Lines are whole up to the limit, and come in pieces past it") {
  const std::size_t chunk = GENERATE(1U, 2U, 3U, 100U);
  CHECK(pieces_of("ab\n\nlast", 4, chunk) == Pieces{{"ab", true}, {"", true}, {"last", true}});
  CHECK(pieces_of("four\nx\n", 4, chunk) == Pieces{{"four", true}, {"x", true}});
  CHECK(pieces_of("123456789\nx\n", 4, chunk) == Pieces{{"1234", false}, {"5678", false}, {"9", true}, {"x", true}});
  CHECK(pieces_of("", 4, chunk).empty());
}

TEST_CASE("No byte of a stream is lost, however it is cut") {
  ::setenv("RC_PARAMS", "seed=1", 0);
  CHECK(rc::check([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::element('a', '\0', '\r', '\n')) + "\n";
    const auto limit = *rc::gen::inRange<std::size_t>(1, 9);
    std::string joined;
    for (const auto& [line, whole] : pieces_of(text, limit, *rc::gen::inRange<std::size_t>(1, 20))) {
      RC_ASSERT((whole ? line.size() <= limit : line.size() == limit));
      joined += whole ? line + "\n" : line;
    }
    RC_ASSERT(joined == text);
  }));
}

TEST_CASE("A writer knows how much was never read, also once the reader has gone") {
  std::signal(SIGPIPE, SIG_IGN);
  EventLoop loop;
  PipeEnds ends = pipe_to_child();
  PipeWriter writer(loop, std::move(ends.ours));
  writer.buffer() = "0123456789";
  CHECK(writer.unread() == 10);
  writer.flush();
  std::array<char, 4> start{};
  REQUIRE(::read(ends.theirs.get(), start.data(), start.size()) == 4);
  CHECK(writer.unread() == 6);
  ends.theirs = {};
  writer.buffer() = "abc";
  writer.flush();
  CHECK(writer.unread() == 9);
}

}  // namespace
}  // namespace queue
