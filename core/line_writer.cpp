#include "core/line_writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <utility>

#include "core/file.hpp"

namespace queue::log {
namespace {

constexpr Duration reader_stall = 500ms;

/// Blocks signals in this thread for a while; a thread started meanwhile keeps them blocked.
class SignalsBlocked {
 public:
  explicit SignalsBlocked(const sigset_t& signals) { pthread_sigmask(SIG_BLOCK, &signals, &before_); }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

/// As many whole lines as a pipe takes in one piece, and at least one.
std::string_view atomic_piece(std::string_view lines) {
  std::size_t end = lines.rfind('\n', PIPE_BUF - 1);
  if (end == std::string_view::npos) end = lines.find('\n');
  return end == std::string_view::npos ? lines : lines.substr(0, end + 1);
}

}  // namespace

void write_now(int descriptor, std::string_view lines) {
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  const SignalsBlocked blocked(broken_pipe);
  const timespec no_wait{};
  if (write_whole(descriptor, lines) == EPIPE) sigtimedwait(&broken_pipe, nullptr, &no_wait);
}

LineWriter::LineWriter(int descriptor, std::function<void(std::size_t)> report_dropped)
    : LineWriter([descriptor](std::string_view lines) { write_whole(descriptor, lines); }, std::move(report_dropped)) {}

LineWriter::LineWriter(std::function<void(std::string_view)> write, std::function<void(std::size_t)> report_dropped)
    : write_(std::move(write)), report_dropped_(std::move(report_dropped)) {
  sigset_t all;
  sigfillset(&all);
  const SignalsBlocked blocked(all);
  thread_ = std::thread([this] { run(); });
}

LineWriter::~LineWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void LineWriter::add(std::string_view line, bool urgent) {
  {
    const std::lock_guard lock(mutex_);
    if (unwritten_bytes_ + line.size() > (urgent ? capacity_bytes : capacity_bytes / 4 * 3)) {
      ++dropped_lines_;
      return;
    }
    if (unwritten_bytes_ == 0) last_progress_ = Clock::now();
    unwritten_bytes_ += line.size();
    waiting_ += line;
  }
  changed_.notify_all();
}

void LineWriter::drain() {
  std::unique_lock lock(mutex_);
  const Instant start = Clock::now();
  while (unwritten_bytes_ > 0 || dropped_lines_ > 0) {
    const Instant give_up = std::min(start + 2s, std::max(start, last_progress_) + reader_stall);
    if (Clock::now() >= give_up) return;
    changed_.wait_until(lock, give_up);
  }
}

bool LineWriter::congested() {
  const std::lock_guard lock(mutex_);
  return unwritten_bytes_ > capacity_bytes / 8 && Clock::now() < last_progress_ + reader_stall;
}

void LineWriter::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    write_batch(std::exchange(waiting_, {}), lock);
    if (const std::size_t dropped = dropped_lines_) {
      lock.unlock();
      report_dropped_(dropped);
      lock.lock();
      dropped_lines_ -= dropped;
    }
    changed_.notify_all();
  }
}

void LineWriter::write_batch(std::string_view batch, std::unique_lock<std::mutex>& lock) {
  while (!batch.empty()) {
    const std::string_view piece = atomic_piece(batch);
    batch.remove_prefix(piece.size());
    lock.unlock();
    write_(piece);
    lock.lock();
    unwritten_bytes_ -= piece.size();
    last_progress_ = Clock::now();
  }
}

}  // namespace queue::log
