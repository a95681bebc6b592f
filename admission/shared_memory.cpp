#include "admission/shared_memory.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "admission/lock_wait.hpp"
#include "core/class_counters.hpp"
#include "core/log.hpp"
#include "process/signal.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

/// A robust mutex holds its owner's thread id, which is how the kernel finds it when that thread dies.
int holder_of(pthread_mutex_t& mutex) {
  return std::atomic_ref(mutex.__data.__lock).load(std::memory_order_relaxed) & FUTEX_TID_MASK;
}

int lock_within(pthread_mutex_t& mutex, Duration patience) {
  const auto give_up = (Clock::now() + patience).time_since_epoch();
  const timespec at{.tv_sec = give_up / 1s, .tv_nsec = give_up % 1s / 1ns};
  return ::pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &at);
}

[[noreturn]] void end_worker_and_jobs(int holder) {
  signal_descendants(SIGKILL);
  log::error("ending a worker that cannot get the pool's lock before the lease ends", {{"holder_pid", holder}});
  log::finish();
  std::_Exit(EXIT_FAILURE);
}

/// Returns what the last attempt to lock returned, which is never a timeout.
int await_lock(pthread_mutex_t& mutex, const PoolStatus& pool_status, bool by_supervisor) {
  constexpr Duration slice = 20ms;
  const LockWait fresh{.by_supervisor = by_supervisor, .began = Clock::now()};
  LockWait wait = fresh;
  for (int holder = holder_of(mutex);;) {
    if (const int result = lock_within(mutex, slice); result != ETIMEDOUT) return result;
    if (const int latest = holder_of(mutex); std::exchange(holder, latest) != latest) wait = fresh;
    wait.held_for += slice;
    wait.stopped_for = is_stopped(holder) ? wait.stopped_for + slice : 0s;
    wait.now = Clock::now();
    wait.lease_ends = pool_status.lease_ends;
    const LockStep step = decide_lock_step(wait);
    if (step == LockStep::end_worker) end_worker_and_jobs(holder);
    if (step == LockStep::kill_holder) {
      log::error("killing a worker that is frozen and holds the pool's lock", {{"pid", holder}});
      signal_process(holder, SIGKILL);
      wait = fresh;
    }
  }
}

/// After a holder's death. Each number is written whole, so what can be torn is a record of several: an entry that was
/// being taken or freed, and the wanted job, which the next claim sets again. The supervisor frees the entries that
/// name the dead worker, once their processes have gone.
void repair(HostState& host_state) {
  for (TrackedProcess& tracked : host_state.processes()) {
    if (tracked.worker == 0) host_state.untrack(tracked);
  }
  host_state.reservation.reset();
}

}  // namespace

// Fresh shared memory is all zeros, which is what each of these starts as. Constructing them would touch every page.
struct SharedMemory::Shared {
  pthread_mutex_t lock;
  PoolStatus pool_status;
  HostState host_state;
  Counters counters;
  ClassCounters class_counters;
};
static_assert(Counters::max_handlers == HostState::max_handlers);

OwnedFd SharedMemory::fresh_memory() {
  OwnedFd memory(::memfd_create("queue-host-state", MFD_CLOEXEC));
  if (!memory || ::ftruncate(memory.get(), sizeof(Shared)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  }
  return memory;
}

SharedMemory::SharedMemory() : SharedMemory(fresh_memory()) {
  is_supervisor_ = true;
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  ::pthread_mutex_init(&shared_->lock, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
}

SharedMemory::SharedMemory(OwnedFd memory)
    : memory_(std::move(memory)),
      shared_(
          static_cast<Shared*>(::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0))) {
  if (shared_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map shared memory");
}

SharedMemory::~SharedMemory() { ::munmap(shared_, sizeof(Shared)); }

PoolStatus& SharedMemory::pool_status() const { return shared_->pool_status; }

Counters& SharedMemory::counters() const { return shared_->counters; }

ClassCounters& SharedMemory::class_counters() const { return shared_->class_counters; }

SharedMemory::Lock::Lock(Shared& shared, bool by_supervisor) : shared_(shared) {
  int result = ::pthread_mutex_trylock(&shared.lock);
  if (result == EBUSY) result = await_lock(shared.lock, shared.pool_status, by_supervisor);
  if (result == EOWNERDEAD) {
    // In this order, so that a death during the repair leaves it to the next holder.
    repair(shared.host_state);
    result = ::pthread_mutex_consistent(&shared.lock);
  }
  if (result != 0) throw std::system_error(result, std::generic_category(), "cannot lock shared memory");
}

SharedMemory::Lock::~Lock() { ::pthread_mutex_unlock(&shared_.lock); }

HostState& SharedMemory::Lock::operator*() const { return shared_.host_state; }

}  // namespace queue
