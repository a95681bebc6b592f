#include "frameworks/source.hpp"

#include "config/diagnostics.hpp"
#include "config/redis_url.hpp"
#include "config/variables.hpp"
#include "core/error.hpp"
#include "process/launch.hpp"

namespace queue {

RedisConfig source_of(const HandlerConfig& handler, const RedisConfig& store) {
  if (handler.source.url.empty()) return store;
  try {
    RedisConfig source{.url = expand_url(handler.source.url, own_environment()), .tls = handler.source.tls};
    check_redis_url(source.url);
    return source;
  } catch (const InputError& error) {
    throw InputError(key_path("handlers", handler.name) + ".source.url: " + error.what());
  }
}

}  // namespace queue
