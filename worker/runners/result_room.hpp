// Takes the host's room for a large result as it arrives. Without room the pipe is not read, so the handler waits.
#pragma once

#include "admission/shared_memory.hpp"
#include "core/size_units.hpp"

namespace queue {

class ResultRoom {
 public:
  ResultRoom(const SharedMemory& shared_memory, TrackedProcess& tracked)
      : shared_memory_(shared_memory), tracked_(tracked), serial_(tracked.serial), handler_(tracked.handler) {}

  /// Whether no more may be read yet of a result of which `held` bytes have been.
  [[nodiscard]] bool must_wait(std::size_t held);
  /// A result is whole. The process may be gone.
  void note_whole(std::size_t size);

 private:
  const SharedMemory& shared_memory_;
  TrackedProcess& tracked_;
  std::uint64_t serial_;
  std::size_t handler_;
  Bytes allowed_ = small_payload;
};

}  // namespace queue
