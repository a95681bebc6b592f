// Decides whether the library may be loaded, given the pools of release 0.1.0 that were found.
#pragma once

#include <optional>

#include "migration/old_pools.hpp"

namespace queue {

/// `has_library` says that the server has the library of 0.1.0, and not none.
[[nodiscard]] std::optional<Objection> objection_to_load(const PoolSightings& found, const NamespacePlace& own,
                                                         bool has_library);

}  // namespace queue
