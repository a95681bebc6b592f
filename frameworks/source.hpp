// The Redis in which a framework keeps its jobs. A PlainLink reaches it.
#pragma once

#include "config/config.hpp"

namespace queue {

/// With the variables of its URL expanded. Throws InputError, which names the setting.
[[nodiscard]] RedisConfig source_of(const HandlerConfig& handler, const RedisConfig& store);

}  // namespace queue
