// The shared memory that holds the books.
#pragma once

#include <atomic>
#include <cstdint>

#include "admission/books.hpp"
#include "core/counters.hpp"
#include "core/owned_fd.hpp"

namespace queue {

/// What workers need to know at every claim. The supervisor writes it, and no lock is needed.
struct Notices {
  std::atomic<Instant> lease_ends;
  std::atomic<std::uint64_t> news;   ///< rises whenever a job may have become claimable
  std::atomic<bool> could_use_more;  ///< the pool has an idle worker or room for another
};

class Ledger {
  struct Shared;

 public:
  /// Makes a new one.
  Ledger();
  /// Opens the supervisor's.
  explicit Ledger(OwnedFd memory);
  ~Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  /// Holds the lock for as long as it lives. One at a time.
  class Open {
   public:
    explicit Open(Shared& shared);
    ~Open();
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    [[nodiscard]] Books& operator*() const;
    [[nodiscard]] Books* operator->() const { return &**this; }

   private:
    Shared& shared_;
    bool locked_ = false;
  };

  [[nodiscard]] Open open() const { return Open(*shared_); }
  [[nodiscard]] Notices& notices() const;
  [[nodiscard]] Counters& counters() const;
  [[nodiscard]] int descriptor() const { return memory_.get(); }

 private:
  [[nodiscard]] static OwnedFd fresh_memory();

  OwnedFd memory_;
  Shared* shared_;
};

}  // namespace queue
