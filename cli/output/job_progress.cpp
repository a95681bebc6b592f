#include "cli/output/job_progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "cli/output/output.hpp"
#include "core/text.hpp"

namespace queue {

void JobProgress::show(std::string_view json) {
  if (std::exchange(last_, json) == json) return;
  is_drawn_ = ::isatty(STDERR_FILENO) == 1;
  // With wrapping off, a long line is cut at the terminal's edge. The cursor goes back, so that a note overwrites it.
  write_stderr(is_drawn_ ? fmt::format("\x1b[K\x1b[?7lprogress: {}\x1b[?7h\r", printable(json))
                         : fmt::format("progress: {}\n", printable(json)));
}

void JobProgress::erase() {
  if (std::exchange(is_drawn_, false)) write_stderr("\x1b[K");
}

}  // namespace queue
