// Why a job waits. `queue why`, `status`, the doctor, the metrics and the dashboard take these words from here.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <boost/describe/enum.hpp>
#include <boost/describe/enum_to_string.hpp>

namespace queue {

/// docs/budgets.md says what each means.
BOOST_DEFINE_FIXED_ENUM_CLASS(WaitReason, std::uint8_t, ready, delayed, paused, queue_limit, group_limit, queue_budget,
                              group_budget, rate_limit, cost_exceeds_budget, no_worker, pool_full, memory, time,
                              handler_failing, cpu, order)

[[nodiscard]] inline std::string_view name_of(WaitReason reason) { return boost::describe::enum_to_string(reason, ""); }

/// For a reason that only a later release has. The message beside it still tells the cause.
[[nodiscard]] constexpr WaitReason fallback_for(WaitReason /*unknown*/) { return WaitReason::pool_full; }

/// The reasons for which the store counts deferrals.
inline constexpr std::array deferral_reasons{
    WaitReason::paused,       WaitReason::queue_limit, WaitReason::queue_budget,        WaitReason::group_limit,
    WaitReason::group_budget, WaitReason::rate_limit,  WaitReason::cost_exceeds_budget, WaitReason::memory};

/// Whether a wait calls for an operator.
BOOST_DEFINE_FIXED_ENUM_CLASS(WaitKind, std::uint8_t,
                              none,       // the job is about to start
                              intended,   // someone asked for the wait
                              contended,  // the wait ends when there is room
                              stuck)      // the wait ends only when someone changes something

[[nodiscard]] constexpr WaitKind kind_of(WaitReason reason) {
  switch (reason) {
    case WaitReason::ready: return WaitKind::none;
    case WaitReason::delayed:
    case WaitReason::paused: return WaitKind::intended;
    case WaitReason::cost_exceeds_budget:
    case WaitReason::no_worker:
    case WaitReason::handler_failing: return WaitKind::stuck;
    default: return WaitKind::contended;
  }
}

}  // namespace queue
