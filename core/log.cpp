#include "core/log.hpp"

#include <spdlog/details/log_msg.h>
#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "core/journal.hpp"
#include "core/line_writer.hpp"
#include "core/log_line.hpp"

namespace queue::log {
namespace {

struct LevelLook {
  std::string_view name;
  std::string_view coloured;
};
constexpr std::array<LevelLook, 4> level_looks{{{"debug", "\x1b[2mdebug\x1b[0m"},
                                                {"info", "\x1b[32minfo \x1b[0m"},
                                                {"warn", "\x1b[1;33mwarn \x1b[0m"},
                                                {"error", "\x1b[1;31merror\x1b[0m"}}};

bool stderr_takes_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) == 1 && (refusal == nullptr || *refusal == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

/// The level's word goes where spdlog puts a logger's name (%n), since its own words and colours are not ours.
std::unique_ptr<spdlog::pattern_formatter> line_formatter(Format format, bool coloured, bool to_journal) {
  using Formatter = spdlog::pattern_formatter;
  using Time = spdlog::pattern_time_type;
  if (format == Format::json) {
    return std::make_unique<Formatter>(R"({"time":"%Y-%m-%dT%T.%eZ","level":"%n",%v})", Time::utc);
  }
  if (to_journal) return std::make_unique<Formatter>("%v");  // it has the time and the level itself
  if (coloured) return std::make_unique<Formatter>("\x1b[2m%T.%e\x1b[0m %n %v", Time::local);
  return std::make_unique<Formatter>("%Y-%m-%dT%T.%eZ %-5n %v", Time::utc);
}

struct Output {
  std::mutex mutex;  ///< the writer's thread logs too, when it has dropped lines
  Format format = Format::text;
  bool coloured = stderr_takes_colour();
  bool to_journal = false;
  std::unique_ptr<spdlog::pattern_formatter> formatter = line_formatter(format, coloured, to_journal);
  std::unique_ptr<LineWriter> writer;
};

/// Never destroyed: at exit the writer's thread may be stuck on a reader that does not read.
Output& output() {
  static auto* const the_output = new Output;
  return *the_output;
}

std::atomic<Level> least_level = Level::info;

}  // namespace

void start(Level least, Format format) {
  least_level = least;
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  out.format = format;
  out.coloured = format == Format::text && stderr_takes_colour();
  if (!out.writer) {
    const auto report_dropped = [](std::size_t lines) {
      error("log lines were dropped because their reader was too slow", {{"lines", lines}});
    };
    out.to_journal = stderr_is_journal();
    out.writer = out.to_journal ? std::make_unique<LineWriter>(send_to_journal, report_dropped)
                                : std::make_unique<LineWriter>(STDERR_FILENO, report_dropped);
  }
  out.formatter = line_formatter(format, out.coloured, out.to_journal);
}

void finish() {
  if (output().writer) output().writer->drain();
}

bool congested() { return output().writer && output().writer->congested(); }

bool enabled(Level level) { return level >= least_level.load(std::memory_order_relaxed); }

void write(Level level, std::string_view message, Fields fields) {
  if (!enabled(level)) return;
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  const LevelLook& look = level_looks.at(static_cast<std::size_t>(level));
  const std::span<const Field> values(fields.begin(), fields.size());
  for (const std::string& body : event_bodies(out.format, out.coloured, message, values)) {
    spdlog::memory_buf_t line;
    out.formatter->format({out.coloured ? look.coloured : look.name, spdlog::level::off, body}, line);
    if (out.to_journal) {
      out.writer->add(journal_entry(level, {line.data(), line.size() - 1}, message, values), level >= Level::warn);
    } else if (out.writer) {
      out.writer->add({line.data(), line.size()}, level >= Level::warn);
    } else {
      write_now(STDERR_FILENO, {line.data(), line.size()});
    }
  }
}

}  // namespace queue::log
