#include "process/pipes.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "process/launch.hpp"

namespace queue {
namespace {

PipeEnds ends_of(int result, const std::array<int, 2>& pair, std::size_t ours) {
  if (result != 0) throw LaunchError(std::string("cannot make a pipe: ") + std::strerror(errno), errno);
  ::fcntl(pair.at(ours), F_SETFL, O_NONBLOCK);
  return {OwnedFd(pair.at(ours)), OwnedFd(pair.at(1 - ours))};
}

PipeEnds make_pipe(std::size_t ours) {
  std::array<int, 2> pair{};
  return ends_of(::pipe2(pair.data(), O_CLOEXEC), pair, ours);
}

/// A buffer that once held something huge should not keep the process large.
void empty_out(std::string& buffer) {
  buffer.clear();
  if (buffer.capacity() > std::size_t{1} << 20) buffer.shrink_to_fit();
}

}  // namespace

PipeEnds pipe_from_child() { return make_pipe(0); }
PipeEnds pipe_to_child() { return make_pipe(1); }

PipeEnds socket_to_child() {
  std::array<int, 2> pair{};
  return ends_of(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()), pair, 0);
}

PipeReader::PipeReader(EventLoop& loop, OwnedFd source, OnBytes on_bytes, Action on_end,
                       std::function<bool()> congested)
    : loop_(loop),
      source_(std::move(source)),
      watch_(loop, source_.get()),
      on_bytes_(std::move(on_bytes)),
      on_end_(std::move(on_end)),
      congested_(std::move(congested)) {
  wait();
}

void PipeReader::wait() {
  watch_.when_readable([this] {
    if (must_wait_ && must_wait_()) return rest();
    read_some();
    if (ended_) return;
    if (!congested_ || !congested_()) return wait();
    drain();
    rest();
  });
}

void PipeReader::rest() {
  if (!rest_) rest_.emplace(loop_);
  rest_->after(5ms, [this] { wait(); });
}

std::size_t PipeReader::read_some() {
  if (ended_) return 0;
  std::array<char, std::size_t{64} << 10> chunk;  // NOLINT(*-member-init): too large to clear for every read
  const ssize_t count = ::read(source_.get(), chunk.data(), chunk.size());
  if (count > 0) {
    on_bytes_({chunk.data(), static_cast<std::size_t>(count)});
    return static_cast<std::size_t>(count);
  }
  ended_ = count == 0 || (errno != EAGAIN && errno != EINTR);
  if (ended_ && on_end_) on_end_();
  return 0;
}

void PipeReader::drain() {
  int waiting = 0;
  if (ended_ || ::ioctl(source_.get(), FIONREAD, &waiting) != 0) return;
  for (std::size_t count = 1; waiting > 0 && count > 0; waiting -= static_cast<int>(count)) count = read_some();
}

void PipeWriter::flush() {
  while (sink_ && !waiting_ && written_ < buffer_.size()) {
    const ssize_t count = ::write(sink_.get(), buffer_.data() + written_, buffer_.size() - written_);
    if (count >= 0) {
      written_ += static_cast<std::size_t>(count);
    } else if (errno == EAGAIN) {
      waiting_ = true;
      if (!watch_) watch_.emplace(loop_, sink_.get());
      watch_->when_writable([this] {
        waiting_ = false;
        flush();
      });
    } else if (errno != EINTR) {
      break;
    }
  }
  if (waiting_) {
    // Under a steady flow the buffer may never run empty.
    if (written_ > buffer_.size() / 2) buffer_.erase(0, std::exchange(written_, 0));
    return;
  }
  dropped_ += buffer_.size() - written_;
  empty_out(buffer_);
  written_ = 0;
  if (finishing_) {
    watch_.reset();
    sink_ = {};
  }
}

void PipeWriter::finish() {
  finishing_ = true;
  flush();
}

std::size_t PipeWriter::unread() const {
  int in_pipe = 0;
  if (sink_) ::ioctl(sink_.get(), FIONREAD, &in_pipe);
  return static_cast<std::size_t>(in_pipe) + dropped_ + buffer_.size() - written_;
}

void LineSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t room = limit_ - partial_.size();
    const std::size_t newline = bytes.substr(0, room + 1).find('\n');
    if (newline == std::string_view::npos) {
      partial_.append(bytes.substr(0, room));
      if (bytes.size() <= room) return;
      bytes.remove_prefix(room);
      deliver_partial(false);
      continue;
    }
    if (partial_.empty()) {
      on_line_(bytes.substr(0, newline), true);
    } else {
      partial_.append(bytes.substr(0, newline));
      deliver_partial(true);
    }
    bytes.remove_prefix(newline + 1);
  }
}

void LineSplitter::finish() {
  if (!partial_.empty()) deliver_partial(true);
}

void LineSplitter::deliver_partial(bool whole) {
  on_line_(partial_, whole);
  empty_out(partial_);
}

}  // namespace queue
