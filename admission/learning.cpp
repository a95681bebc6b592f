#include "admission/learning.hpp"

#include <algorithm>

namespace queue {
namespace {

constexpr Bytes smallest_process = 1_MiB;

/// What each job added to a warm process since it was last learned from. Many runtimes keep what their jobs have freed,
/// so a process that has fewer jobs than it once had tells this only if it has grown.
std::optional<Bytes> share_of(const TrackedProcess& tracked) {
  const Bytes of_most = std::max(tracked.peak - tracked.base, {}) / std::max(tracked.most_jobs, 1);
  if (tracked.recent_jobs >= tracked.most_jobs) return of_most;
  if (!is_growth(tracked.peak, tracked.learned_at)) return std::nullopt;
  return std::max(of_most, (tracked.peak - tracked.rested) / std::max(tracked.recent_jobs, 1));
}

/// Jobs that have yet to grow, such as those that wait for a CPU, make a share of the peak too small. More would be
/// admitted by it, and make it smaller still. What passes through the process with each job does not shrink so.
RecentSizes::Job checked_by_turnover(Bytes share, const TrackedProcess& tracked, int unanswered,
                                     const RecentSizes& earlier) {
  const Turnover& turnover = tracked.turnover;
  // A job may free memory several times.
  const std::int64_t ends = std::max({turnover.answers, turnover.falls, std::int64_t{1}});
  // Memory is the process's, and not its jobs', if a whole round of them has ended and given little of it back.
  const bool is_base = turnover.answers >= tracked.most_jobs && turnover.freed / ends < share / 2;
  if (is_base || tracked.recent_jobs <= 1) return {share, tracked.pause, tracked.recent_jobs};
  const Bytes passed = (turnover.freed + tracked.used - tracked.base) / (ends + unanswered);
  // One job's growth hides part of another's end, so an earlier share stands while most of it is seen to pass.
  const Bytes upheld = std::clamp(earlier.largest(), passed, passed + passed / 4);
  // A runtime that frees its garbage in bulk passes far more than its jobs hold.
  return {std::max(std::clamp(upheld, share, share * 2), tracked.share_before), tracked.pause};
}

/// Keeps a turnover to the last few rounds of jobs, so that it follows a change in their size.
void fade_turnover(TrackedProcess& tracked) {
  constexpr std::int64_t rounds = 4;
  Turnover& turnover = tracked.turnover;
  const std::int64_t kept = rounds * std::max(tracked.most_jobs, 1);
  if (const std::int64_t excess = turnover.answers / kept; excess > 1)
    turnover = {turnover.answers / excess, turnover.falls / excess, turnover.freed / excess};
}

}  // namespace

void learn_from_start(HandlerState& handler_state, const std::optional<OwnSize>& size) {
  if (size && size->is_seen) return;
  handler_state.last_declared = size;
  if (size) handler_state.profile.add_declared(size->bytes);
}

void learn_from_exec(HandlerState& handler_state, const TrackedProcess& tracked, Bytes by_kernel) {
  if (tracked.has_declared_job) return;
  // The kernel's figure catches a spike between samples, and the samples catch processes that run side by side.
  const Bytes peak = std::max({tracked.peak, by_kernel, smallest_process});
  const bool grew_unseen = peak > tracked.peak + tracked.peak / 4;
  handler_state.profile.memory.add(peak);
  handler_state.profile.sizes.add({peak, std::max(tracked.pause, grew_unseen ? tracked.quiet : 0s)});
  handler_state.profile_changed = true;
}

void learn_from_boot(const HandlerState& handler_state, TrackedProcess& tracked, Bytes held) {
  tracked.booted = tracked.rested = tracked.learned_at = held;
  tracked.base = std::max(held, handler_state.has_own_slots ? handler_state.profile.base : Bytes{});
}

void learn_from_answer(HandlerState& handler_state, TrackedProcess& tracked, std::int64_t answers, int unanswered) {
  const Bytes held = tracked.used;
  const bool is_idle = unanswered == 0;
  if (tracked.settled == Bytes{}) tracked.settled = held;
  // What a first job loads for all that follow cannot be told from what it frees and the runtime keeps. Taking one
  // job's worth for the base lets the process try more jobs, which shows the difference.
  if (is_idle && handler_state.has_own_slots && !tracked.has_declared_job)
    tracked.base = tracked.booted + (held - tracked.booted) / std::max(tracked.most_jobs, 1);
  tracked.base = std::min(tracked.base, held);
  if (tracked.has_declared_job) {
    tracked.turnover = {};
  } else {
    Profile& profile = handler_state.profile;
    profile.memory.add(tracked.peak);
    tracked.turnover.answers += answers;
    if (tracked.turnover.answers >= tracked.most_jobs) tracked.share_before = {};
    if (const auto share = share_of(tracked))
      profile.sizes.add(checked_by_turnover(*share, tracked, unanswered, profile.sizes));
    fade_turnover(tracked);
  }
  handler_state.profile.base = tracked.base;
  handler_state.profile_changed = true;

  if (is_idle) tracked.rested = held;
  tracked.peak = tracked.learned_at = tracked.grew_to = held;
  tracked.pause = {};
  tracked.recent_jobs = is_idle ? 0 : tracked.jobs - 1;
  tracked.has_declared_job = !is_idle && tracked.size && !tracked.size->is_seen;
}

void learn_from_cut_short(HandlerState& handler_state, const TrackedProcess& tracked) {
  if (tracked.has_declared_job) return;
  Profile& profile = handler_state.profile;
  if (tracked.kill_reason == KillReason::shed || tracked.kill_reason == KillReason::oom_killed) {
    // Each job counts once, however often it is shed.
    for (int job = tracked.sized_jobs; job < tracked.jobs; ++job)
      profile.sizes.add_cut_short(size_for_next_start(tracked));
  }
  // A job that was ended for its size carries that size itself.
  const bool is_for_size = tracked.kill_reason != KillReason::none && tracked.kill_reason != KillReason::evicted;
  if (is_for_size || tracked.peak <= profile.memory.peak) return;
  profile.memory.add(tracked.peak);
  handler_state.profile_changed = true;
}

Bytes least_size_for_next_start(const HandlerState& handler_state) {
  const RecentSizes& sizes = handler_state.profile.sizes;
  const Bytes declared = handler_state.has_own_slots ? Bytes{} : handler_state.declared - handler_state.profile.base;
  return std::max({declared, sizes.mean().value_or(Bytes{}), sizes.surge()});
}

/// The process was still on its way up. Jobs that shared it had split what there was, so they may be far from their
/// peaks, and half as many are tried next.
Bytes size_for_next_start(const TrackedProcess& tracked) {
  const Bytes added = std::max(tracked.peak - tracked.base, smallest_process);
  return tracked.jobs > 1 ? added * 2 / tracked.jobs : added + added / 4;
}

}  // namespace queue
