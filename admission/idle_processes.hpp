// Which idle warm processes a pool can do without: a pure reading of the host's state.
#pragma once

#include "admission/host_state.hpp"

namespace queue {

/// Whether another process of the handler stays in its place. The one that stays is on the worker that worked last,
/// since that worker is woken first and retired last.
[[nodiscard]] bool is_spare_process(const HostState& host_state, const TrackedProcess& idle);

}  // namespace queue
