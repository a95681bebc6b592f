// The shared memory of a supervisor and its workers, and its lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "admission/host_state.hpp"
#include "core/counters.hpp"
#include "core/owned_fd.hpp"

namespace queue {

/// What workers need to know at every claim. The supervisor writes it, and no lock is needed.
struct PoolStatus {
  std::atomic<Instant> lease_ends;
  std::atomic<std::uint64_t> wake_sequence;  ///< rises whenever a job may have become claimable
  std::atomic<std::uint64_t> last_prompt;    ///< the latest such number that no worker's own claim has caused
  std::atomic<bool> could_use_more;          ///< a worker has a slot for any job, or the pool has room for another
};

class ClassCounters;

class SharedMemory {
  struct Shared;

 public:
  /// For the supervisor: makes new memory.
  SharedMemory();
  /// For a worker: opens the supervisor's memory.
  explicit SharedMemory(OwnedFd memory);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  /// Holds the lock for as long as it lives. A holder that dies hands the lock on; lock_wait.hpp says what becomes of
  /// a holder that is frozen.
  class Lock {
   public:
    Lock(Shared& shared, bool by_supervisor);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    [[nodiscard]] HostState& operator*() const;
    [[nodiscard]] HostState* operator->() const { return &**this; }

   private:
    Shared& shared_;
  };

  [[nodiscard]] Lock lock() const { return {*shared_, is_supervisor_}; }
  [[nodiscard]] PoolStatus& pool_status() const;
  [[nodiscard]] Counters& counters() const;
  [[nodiscard]] ClassCounters& class_counters() const;
  [[nodiscard]] int descriptor() const { return memory_.get(); }

 private:
  [[nodiscard]] static OwnedFd fresh_memory();

  OwnedFd memory_;
  Shared* shared_;
  bool is_supervisor_ = false;
};

}  // namespace queue
