#include "admission/buffer_room.hpp"

#include <algorithm>

namespace queue {
namespace {

/// A process that writes slowly, or has ended, must not keep the others waiting.
constexpr Duration overdrawers_turn = 250ms;

Bytes expected_result(const HandlerState& handler_state) {
  const std::int64_t jobs_since = handler_state.profile.jobs - handler_state.large_result.jobs;
  return {handler_state.large_result.size.count >> std::clamp<std::int64_t>(jobs_since - 1, 0, 62)};
}

}  // namespace

Bytes payload_allowance(const BufferLedger& ledger, Bytes room) {
  return std::clamp((room - ledger.promised) / buffer_copies, Bytes{}, Bytes{max_payload_bytes});
}

Bytes result_to_come(const TrackedProcess& tracked, const HandlerState& handler_state) {
  return std::max(expected_result(handler_state), tracked.result) * buffer_copies - tracked.result;
}

ResultStep decide_result_step(const HostState& host_state, const TrackedProcess& tracked,
                              const std::optional<Bytes>& room, Instant now) {
  const bool was_expected = tracked.result < expected_result(host_state.handlers.at(tracked.handler));
  if (was_expected || !room || *room >= result_step * buffer_copies) return ResultStep::fits;
  const BufferLedger& ledger = host_state.buffers;
  const bool has_turn = ledger.overdrawer == tracked.serial || now - ledger.overdrawn_at > overdrawers_turn;
  return has_turn ? ResultStep::overdraws : ResultStep::waits;
}

}  // namespace queue
