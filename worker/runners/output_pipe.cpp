#include "worker/runners/output_pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <utility>

#include "core/log.hpp"

namespace queue {

OutputPipe::OutputPipe(EventLoop& loop, OwnedFd source, OnBytes on_bytes, OnLeftOut on_left_out)
    : descriptor_(source.get()),
      on_bytes_(std::move(on_bytes)),
      on_left_out_(std::move(on_left_out)),
      reader_(loop, std::move(source), std::bind_front(&OutputPipe::deliver, this), {},
              [this] { return on_left_out_ && (allowance_.is_spent() || log::congested()); }) {}

void OutputPipe::drain() {
  reader_.drain();
  if (left_out_ == 0) return;
  const std::size_t kept = std::min(left_out_, tail_.size());
  if (const std::size_t lost = std::exchange(left_out_, 0) - kept; lost > 0) on_left_out_(lost);
  on_bytes_(std::string_view(tail_).substr(tail_.size() - kept));
}

bool OutputPipe::has_writer() const {
  pollfd pipe{.fd = descriptor_};
  return ::poll(&pipe, 1, 0) != 1 || (pipe.revents & POLLHUP) == 0;
}

void OutputPipe::restart_tail() {
  int waiting = 0;
  ::ioctl(descriptor_, FIONREAD, &waiting);
  bytes_to_skip_ = static_cast<std::size_t>(waiting);
  tail_.clear();
}

void OutputPipe::deliver(std::string_view bytes) {
  constexpr std::size_t max_tail_bytes = 2048;
  constexpr int flooded_pipe_bytes = 512 << 10;
  const std::size_t skipped = std::min(bytes_to_skip_, bytes.size());
  bytes_to_skip_ -= skipped;
  tail_.append(bytes.substr(bytes.size() - std::min(bytes.size() - skipped, max_tail_bytes)));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), max_tail_bytes));
  const std::string_view passed = on_left_out_ ? allowance_.take(bytes, Clock::now()) : bytes;
  if (left_out_ > 0 && !passed.empty()) on_left_out_(std::exchange(left_out_, 0));
  // A flood is read at intervals, and a larger pipe keeps that from slowing its writer much.
  if (left_out_ == 0 && passed.size() < bytes.size()) ::fcntl(descriptor_, F_SETPIPE_SZ, flooded_pipe_bytes);
  left_out_ += bytes.size() - passed.size();
  on_bytes_(passed);
}

}  // namespace queue
