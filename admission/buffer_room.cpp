#include "admission/buffer_room.hpp"

#include <algorithm>

namespace queue {
namespace {

/// A process that writes slowly, or has ended, must not keep the others waiting.
constexpr Duration overdrawers_turn = 250ms;
/// With less than the headroom free, whole results may still be on their way to the store.
constexpr Duration turn_when_overdrawn = 2s;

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
  // The room allows for what is expected, but jobs may have started before it was.
  if (!room || *room >= (was_expected ? Bytes{} : result_step * buffer_copies)) return ResultStep::fits;
  const BufferLedger& ledger = host_state.buffers;
  const Duration turn = host_state.overdrawn ? turn_when_overdrawn : overdrawers_turn;
  const bool has_turn = ledger.overdrawer == tracked.serial || now - ledger.overdrawn_at > turn;
  return has_turn ? ResultStep::overdraws : ResultStep::waits;
}

void end_overdraft(BufferLedger& ledger, std::uint64_t serial, Bytes result, Instant now) {
  if (ledger.overdrawer != serial) return;
  ledger.overdrawer = 0;
  ledger.overdrawn_at = now - overdrawers_turn + overdrawers_turn * result.count / Bytes{max_result_bytes}.count;
}

}  // namespace queue
