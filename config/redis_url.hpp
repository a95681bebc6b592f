// The URL of a Redis, taken apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

struct HostPort {
  std::string host;  ///< a name, or an address without brackets
  std::uint16_t port = 0;
  bool operator==(const HostPort&) const = default;
};

/// "host:6379" or "[::1]:6379".
[[nodiscard]] std::string format_host_port(const HostPort& place);

struct RedisLogin {
  std::string user;  ///< empty: the default user
  std::string password;
  [[nodiscard]] bool given() const { return !user.empty() || !password.empty(); }
  bool operator==(const RedisLogin&) const = default;
};

struct RedisUrl {
  std::vector<HostPort> hosts;  ///< the server, or its sentinels; none with a socket
  std::string socket_path;
  std::optional<std::string> sentinel_service;
  bool tls = false;
  int database = 0;
  RedisLogin login;
  RedisLogin sentinel_login;
  [[nodiscard]] bool has_login() const { return login.given() || sentinel_login.given(); }
  bool operator==(const RedisUrl&) const = default;
};

/// Throws InputError. Its message quotes nothing, since any part of a mistyped URL may belong to the password.
[[nodiscard]] RedisUrl parse_redis_url(std::string_view text);

/// Throws as `parse_redis_url` does.
void check_redis_url(std::string_view text);

/// The unix:// URL for an absolute path.
[[nodiscard]] std::string socket_url(std::string_view path);

/// The URL without its users and passwords.
[[nodiscard]] std::string describe_redis_url(const RedisUrl& url);

}  // namespace queue
