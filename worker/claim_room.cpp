#include "worker/claim_room.hpp"

#include <algorithm>
#include <utility>

#include "admission/buffer_room.hpp"
#include "core/size_units.hpp"

namespace queue {
namespace {

/// After a job that needed it. Without the room, each such job costs a second call.
constexpr int measured_claims = 32;

Bytes payload_size_of(const Job& job) { return {std::ssize(job.payload)}; }

std::optional<Bytes> if_large(Bytes payload) { return payload > small_payload ? std::optional(payload) : std::nullopt; }

std::optional<Bytes> just_under(const std::optional<Bytes>& size) {
  return size ? std::optional(*size - Bytes{1}) : std::nullopt;
}

}  // namespace

ReservedJob reserved_job_of(const MemoryReservation& reservation, std::string handler) {
  const auto& size = reservation.size;
  return {.handler = std::move(handler),
          .priority = reservation.priority,
          .alone = reservation.alone,
          .memory = size ? std::optional(size->bytes) : std::nullopt,
          .seen = size && size->is_seen,
          .payload = if_large(reservation.buffers / buffer_copies)};
}

MemoryReservation reservation_for(const ReservedJob& job, std::size_t handler, Instant now) {
  return {.handler = handler,
          .priority = job.priority,
          .alone = job.alone,
          .since = now,
          .size = job.memory ? std::optional(OwnSize{*job.memory, job.seen}) : std::nullopt,
          .buffers = job.payload.value_or(Bytes{}) * buffer_copies};
}

bool serves(const ClaimAnswer& answer, const std::vector<Job>& jobs, const ReservedJob& wanted) {
  if (answer.boot) return answer.boot == wanted.handler && !wanted.memory && !wanted.payload;
  return std::ranges::any_of(jobs, [&](const Job& job) {
    return job.batch->handler == wanted.handler && job.memory == wanted.memory &&
           if_large(payload_size_of(job)) == wanted.payload;
  });
}

bool ClaimRoom::is_measuring(const HostState& host_state) const {
  const auto& reserved = host_state.reservation;
  return claims_to_measure_ > 0 || (reserved && (reserved->size || reserved->buffers > Bytes{}));
}

void ClaimRoom::release(BufferLedger& ledger) {
  const Bytes promised = std::exchange(promised_, {});
  if (ledger.epoch == epoch_) ledger.promised -= promised;
}

void ClaimRoom::add_to(ClaimRequest& claim, HostState& host_state, const Admitter& admitter) {
  BufferLedger& ledger = host_state.buffers;
  release(ledger);
  was_outbid_ = false;
  if (!is_measuring(host_state)) return;
  const auto size_bound = just_under(std::exchange(refused_size_, std::nullopt));
  const SizeBounds bounds = admitter.size_bounds(false);
  Room& room = claim.room.emplace(Room{.free = least_of(bounds.free, size_bound), .most = bounds.most});
  if (host_state.reservation) room.urgent = least_of(admitter.room(), size_bound);
  room.payloads = just_under(std::exchange(refused_payload_, std::nullopt));
  if (!bounds.free) return;

  Bytes allowance = payload_allowance(ledger, *bounds.free);
  was_outbid_ = allowance < payload_allowance({}, *bounds.free);
  room.payloads = least_of(room.payloads, allowance);
  if (auto& reserved = claim.reserved; reserved && reserved->fits && reserved->payload) {
    // With the host to itself the job starts whatever the room, but only one claim may bring such a job.
    const bool has_room = *reserved->payload <= payload_allowance(ledger, admitter.room().value_or(Bytes{}));
    reserved->fits = has_room || ledger.promised == Bytes{};
    was_outbid_ = was_outbid_ || !reserved->fits;
    if (reserved->fits) allowance = std::max(allowance, *reserved->payload);
  }
  promised_ = allowance * buffer_copies;
  ledger.promised += promised_;
  epoch_ = ledger.epoch;
}

bool ClaimRoom::take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) {
  Bytes payloads;
  bool has_sizes = false;
  for (const Job& job : jobs) {
    if (job.payload_follows) payloads += payload_size_of(job);
    has_sizes = has_sizes || job.memory;
  }
  const bool has_payloads = payloads > small_payload / 2;
  const bool was_outbid = was_outbid_ && answer.wanted && answer.wanted->payload;
  if (answer.measure || has_sizes || has_payloads || was_outbid) {
    claims_to_measure_ = measured_claims;
  } else {
    const bool goes_on = !jobs.empty() || answer.again || answer.boot || answer.rival;
    claims_to_measure_ = goes_on ? std::max(claims_to_measure_ - 1, 0) : 0;
  }
  if (has_payloads || promised_ > Bytes{}) {
    const auto host_state = shared_memory_.lock();
    release(host_state->buffers);
    if (has_payloads) host_state->buffers.filled += payloads;
  }
  return was_outbid;
}

void ClaimRoom::note_refused(const Job& job) {
  if (job.memory || job.payload_follows) claims_to_measure_ = measured_claims;
  refused_size_ = job.memory;
  refused_payload_ = if_large(payload_size_of(job));
}

}  // namespace queue
