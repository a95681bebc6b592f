#include "frameworks/source.hpp"

#include <tuple>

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

bool is_one_server(const RedisConfig& one, const RedisConfig& other) {
  if (one.url.empty() || other.url.empty()) return one.url == other.url;
  const auto place = [](const RedisUrl& url) { return std::tuple(url.hosts, url.socket_path, url.sentinel_service); };
  return place(parse_redis_url(one.url)) == place(parse_redis_url(other.url));
}

}  // namespace queue
