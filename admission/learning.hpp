// Adding what was seen of a handler's process to its profile. A job whose push declared its size says
// nothing of the sizes of the others.
#pragma once

#include "admission/host_state.hpp"

namespace queue {

/// A job starts, with this size of its own.
void learn_from_start(HandlerState& handler_state, const std::optional<OwnSize>& size);

/// An exec job has ended by itself. `by_kernel` is the kernel's figure for its peak.
void learn_from_exec(HandlerState& handler_state, const TrackedProcess& tracked, Bytes by_kernel);

/// A warm process holds this much before its first job.
void learn_from_boot(const HandlerState& handler_state, TrackedProcess& tracked, Bytes held);

/// A warm process has answered a job and has just been measured. It has answered `answers` since it was last learned
/// from, and has `unanswered` left.
void learn_from_answer(HandlerState& handler_state, TrackedProcess& tracked, std::int64_t answers, int unanswered);

/// A process has ended before its jobs, or a warm one with none.
void learn_from_cut_short(HandlerState& handler_state, const TrackedProcess& tracked);

/// What each job of a process that was killed for memory is to start again with.
[[nodiscard]] Bytes size_for_next_start(const TrackedProcess& tracked);

/// A job that was ended early has shown less than its handler's other jobs say that it needs.
[[nodiscard]] Bytes least_size_for_next_start(const HandlerState& handler_state);

}  // namespace queue
