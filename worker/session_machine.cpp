#include "worker/session_machine.hpp"

#include <utility>

namespace queue {
namespace {

// What one call may carry; one large result may be more.
constexpr std::size_t successes_a_call = 1024;
constexpr std::size_t other_outcome_weight = 8;
/// A job with a long error likely has a long history, which the store must rewrite.
constexpr std::size_t error_bytes_a_weight = 64;
constexpr std::size_t bytes_a_call = std::size_t{2} << 20;

}  // namespace

void SessionMachine::open(std::string supervisor, int worker) {
  call_ = {std::move(supervisor), worker};
  recover("");
}

std::size_t SessionMachine::outcomes_that_fit() const {
  std::size_t count = 0;
  std::size_t weight = 0;
  std::size_t bytes = 0;
  for (const auto& [id, outcome] : outcomes_) {
    if (weight >= successes_a_call || bytes > bytes_a_call) break;
    weight += is_plain_success(outcome) ? 1 : other_outcome_weight;
    if (outcome.kind != OutcomeKind::succeeded) weight += outcome.text.size() / error_bytes_a_weight;
    bytes += outcome.text.size();
    ++count;
  }
  return count;
}

void SessionMachine::exchange(std::optional<ClaimRequest> claim) {
  state_ = claim ? State::claiming : State::reporting;
  outcomes_sent_ = outcomes_that_fit();
  ++call_.number;
  ExchangeRequest request{call_};
  request.claim = std::move(claim);
  actions_.exchange(std::move(request), std::span(outcomes_).first(outcomes_sent_));
}

void SessionMachine::on_exchanged(const ExchangeReply& reply, std::vector<Job> jobs) {
  if (reply.recover) return recover("");
  trouble_ = {};
  outcomes_.erase(outcomes_.begin(), outcomes_.begin() + static_cast<std::ptrdiff_t>(outcomes_sent_));
  if (std::exchange(state_, State::ready) == State::claiming) listener_->on_claimed(reply, std::move(jobs));
  end_call();
}

void SessionMachine::end_call() {
  call_.confirmed = call_.number;
  if (verification_ == Verification::owed) recover("");
}

void SessionMachine::verify() {
  if (state_ == State::ready || state_ == State::paused) return recover("");
  verification_ = Verification::owed;
}

void SessionMachine::recover(std::string cursor) {
  state_ = State::recovering;
  verification_ = Verification::none;
  pause_ends_.clear();
  std::vector<std::string> held = listener_->held_jobs();
  for (const JobOutcome& ended : outcomes_) held.push_back(ended.id);
  ++call_.number;
  actions_.recover({call_, std::move(cursor)}, std::move(held));
}

void SessionMachine::on_recovered(const RecoverReply& reply, Instant now) {
  if (reply.lost) return pause(now);
  if (reply.cursor) return recover(*reply.cursor);
  state_ = State::ready;
  trouble_.unreachable_since.reset();
  for (const std::string& id : reply.taken) listener_->on_taken(id);
  listener_->on_recovered();
  end_call();
}

/// The supervisor logs an outage, once for the whole pool. A worker logs only a fault that the supervisor does not
/// share: an error reply, or a retry that failed although the supervisor had reached the store before it.
void SessionMachine::on_call_failed(const StoreError& error, Instant now) {
  if (!trouble_.unreachable_since) trouble_.unreachable_since = now;
  const Instant renewed = actions_.lease_renewed_at();
  const bool is_broken = error.fault() == StoreFault::broken;
  const bool is_own = is_broken || (*trouble_.unreachable_since < renewed && renewed < trouble_.last_retry);
  if (is_own && !std::exchange(trouble_.is_logged, true)) {
    actions_.write_log(
        log::Level::error,
        is_broken ? "a worker's call failed" : "a worker cannot reach the store, though its supervisor can",
        {{"worker", call_.worker}, {"error", error.what()}});
  }
  pause(now);
}

void SessionMachine::pause(Instant now) {
  state_ = State::paused;
  pause_ends_.set(now + actions_.retry_pause(++trouble_.failures));
}

void SessionMachine::on_time(Instant now) {
  if (!pause_ends_.expire(now)) return;
  trouble_.last_retry = now;
  recover("");
}

}  // namespace queue
