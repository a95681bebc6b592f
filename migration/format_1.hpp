// The migration from format 1, which release 0.1.0 stored. No code outside this folder knows that format.
#pragma once

#include "redis/migration.hpp"

namespace queue {

[[nodiscard]] const Migration& migration_from_format_1();

}  // namespace queue
