// The part of a worker's claims that is for jobs with sizes of their own or large payloads; see jobs/lua/sizes.lua.
// A claim has it only while such jobs keep coming.
#pragma once

#include "admission/admitter.hpp"
#include "admission/shared_memory.hpp"
#include "jobs/claim.hpp"

namespace queue {

[[nodiscard]] ReservedJob reserved_job_of(const MemoryReservation& reservation, std::string handler);
[[nodiscard]] MemoryReservation reservation_for(const ReservedJob& job, std::size_t handler, Instant now);
/// Whether a claim has brought a job like that one, or has had a process booted that takes its room.
[[nodiscard]] bool serves(const ClaimAnswer& answer, const std::vector<Job>& jobs, const ReservedJob& wanted);

class ClaimRoom {
 public:
  explicit ClaimRoom(const SharedMemory& shared_memory) : shared_memory_(shared_memory) {}

  /// Whether the next claim tells the store of the host's room.
  [[nodiscard]] bool is_measuring(const HostState& host_state) const;
  /// If it does, this adds that, and takes the room for the payloads that the claim may bring. Call it once the claim
  /// has its `reserved`.
  void add_to(ClaimRequest& claim, HostState& host_state, const Admitter& admitter);
  /// Returns whether the job that the answer wants room for lacks only what other claims had taken for a moment.
  [[nodiscard]] bool take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs);
  /// The job was given on the claim's figures, and could not start. The next claim leaves no room for it, so the host
  /// comes to keep room, and then says exactly when it fits.
  void note_refused(const Job& job);

 private:
  void release(BufferLedger& ledger);

  const SharedMemory& shared_memory_;
  int claims_to_measure_ = 0;
  Bytes promised_;
  std::uint64_t epoch_ = 0;
  bool was_outbid_ = false;
  std::optional<Bytes> refused_size_;
  std::optional<Bytes> refused_payload_;
};

}  // namespace queue
