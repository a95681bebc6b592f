// How much of a payload or a result a worker may take in: pure readings of the host's state. `room` is the Admitter's.
#pragma once

#include <optional>

#include "admission/host_state.hpp"

namespace queue {

/// A large result is read in steps of this size.
inline constexpr Bytes result_step = 1_MiB;

/// How many bytes of payloads a claim may bring.
[[nodiscard]] Bytes payload_allowance(const BufferLedger& ledger, Bytes room);

/// What the worker of a busy process is still expected to take for its result. One large result among small ones is
/// soon forgotten.
[[nodiscard]] Bytes result_to_come(const TrackedProcess& tracked, const HandlerState& handler_state);

enum class ResultStep : std::uint8_t {
  fits,
  overdraws,  ///< one process at a time goes on without room, since only the end of a job can make some
  waits,
};

[[nodiscard]] ResultStep decide_result_step(const HostState& host_state, const TrackedProcess& tracked,
                                            const std::optional<Bytes>& room, Instant now);

/// The result of the process with that serial is whole. If it had the turn, that ends once it can have been sent.
void end_overdraft(BufferLedger& ledger, std::uint64_t serial, Bytes result, Instant now);

}  // namespace queue
