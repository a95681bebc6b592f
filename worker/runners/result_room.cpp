#include "worker/runners/result_room.hpp"

#include <utility>

#include "admission/admitter.hpp"
#include "admission/buffer_room.hpp"

namespace queue {

bool ResultRoom::must_wait(std::size_t held) {
  if (std::cmp_less(held, allowed_.count)) return false;
  const Instant now = Clock::now();
  const auto host_state = shared_memory_.lock();
  if (tracked_.serial != serial_) return false;
  const ResultStep step = decide_result_step(*host_state, tracked_, Admitter(*host_state, now).room(), now);
  if (step == ResultStep::waits) return true;
  BufferLedger& ledger = host_state->buffers;
  if (step == ResultStep::overdraws) {
    ledger.overdrawer = serial_;
    ledger.overdrawn_at = now;
  }
  ledger.filled += result_step;
  tracked_.result = allowed_ += result_step;
  return false;
}

void ResultRoom::note_whole(std::size_t size) {
  if (std::cmp_less(size, small_payload.count)) return;
  allowed_ = small_payload;
  const Bytes result{static_cast<std::int64_t>(size)};
  const auto host_state = shared_memory_.lock();
  if (tracked_.serial == serial_) tracked_.result = {};
  host_state->buffers.filled += result;
  end_overdraft(host_state->buffers, serial_, result, Clock::now());
  HandlerState& handler_state = host_state->handlers.at(handler_);
  handler_state.large_result = {result, handler_state.profile.jobs};
}

}  // namespace queue
