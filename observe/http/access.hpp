// Where the server listens, and whom it answers: pure decisions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "observe/http/http.hpp"

namespace queue {

struct ListenAddress {
  std::string host;        ///< empty: every address
  std::uint16_t port = 0;  ///< 0: any that is free
  bool operator==(const ListenAddress&) const = default;
};

/// "9090" (loopback), ":9090", "HOST:9090" or "[::1]:9090". Throws InputError.
[[nodiscard]] ListenAddress parse_listen_address(std::string_view text);

/// An empty token opens nothing.
struct AccessRules {
  bool is_loopback = true;
  std::string own_host;  ///< as in --listen
  std::string read_token;
  std::string admin_token;
};

enum class Visitor : std::uint8_t { stranger, reader, admin };

[[nodiscard]] Visitor visitor_of(const HttpRequest& request, const AccessRules& rules);

/// Metrics and probes, which need no token.
[[nodiscard]] bool is_open_path(std::string_view path);

/// Nothing if the request may go ahead.
[[nodiscard]] std::optional<HttpResponse> refusal_of(const HttpRequest& request, const AccessRules& rules);

}  // namespace queue
