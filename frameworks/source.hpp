// The Redis in which a framework keeps its jobs. A PlainLink reaches it.
#pragma once

#include "config/config.hpp"

namespace queue {

/// With the variables of its URL expanded. Throws InputError, which names the setting.
[[nodiscard]] RedisConfig source_of(const HandlerConfig& handler, const RedisConfig& store);

/// Whether both name one server in the same way, whatever the login and the database.
[[nodiscard]] bool is_one_server(const RedisConfig& one, const RedisConfig& other);

}  // namespace queue
