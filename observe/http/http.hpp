// Requests and responses, as far as this server cares.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/by_name.hpp"

namespace queue {

struct HttpRequest {
  std::string path;  ///< decoded, as the query is
  ByName<std::string> query;
  std::string host;
  std::string authorization;
  std::string token;       ///< X-Queue-Token, which leaves Authorization to a proxy's own sign-in
  std::string fetch_site;  ///< Sec-Fetch-Site
  std::string content_type;
  std::string client;  ///< its address
  bool is_post = false;
  std::string body;

  /// Empty if it is not there.
  [[nodiscard]] std::string parameter(std::string_view name) const {
    const auto found = query.find(name);
    return found != query.end() ? found->second : "";
  }
};

enum class HttpStatus : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  too_many_requests = 429,
  unavailable = 503,
};

struct HttpResponse {
  HttpResponse(HttpStatus how, std::string text, std::string_view media_type = "text/plain; charset=utf-8")
      : status(how), type(media_type), body(std::make_shared<const std::string>(std::move(text))) {}

  HttpStatus status;
  std::string_view type;
  std::shared_ptr<const std::string> body;  ///< shared by all the clients that are sent it
};

/// Sends the response. It may be called later, even after the client has gone.
using Respond = std::function<void(const HttpResponse&)>;

}  // namespace queue
