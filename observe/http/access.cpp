#include "observe/http/access.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <charconv>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

std::string_view without_brackets(std::string_view host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

/// A web page can point a name of its own at 127.0.0.1, but cannot make the browser send a loopback Host.
bool names_this_machine(std::string_view header, std::string_view own_host) {
  const std::string_view name = header.ends_with(']') ? header : header.substr(0, header.rfind(':'));
  const std::string host = lowercase(without_brackets(name));
  in_addr address{};
  return host.empty() || host == "localhost" || host == "::1" || host == lowercase(own_host) ||
         (::inet_pton(AF_INET, host.c_str(), &address) == 1 && host.starts_with("127."));
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  return bytes.substr(0, static_cast<std::size_t>(std::max(0, size - padding)));
}

/// A bearer token, or the password of Basic.
std::string token_in(std::string_view authorization) {
  const std::string scheme = lowercase(authorization.substr(0, authorization.find(' ')));
  const std::string_view credentials = trimmed(authorization.substr(scheme.size()));
  if (scheme == "bearer") return std::string(credentials);
  const std::string pair = scheme == "basic" ? from_base64(credentials) : "";
  return pair.substr(pair.find(':') + 1);
}

bool is_token(std::string_view given, std::string_view token) {
  return !token.empty() && given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), given.size()) == 0;
}

/// A browser or a proxy may add a token by itself. But a foreign page can send JSON only after a preflight, which this
/// server never grants.
bool could_be_forged(const HttpRequest& request) {
  const std::string_view type = request.content_type;
  return lowercase(trimmed(type.substr(0, type.find(';')))) != "application/json" ||
         (!request.fetch_site.empty() && request.fetch_site != "same-origin");
}

}  // namespace

ListenAddress parse_listen_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view host = colon == std::string_view::npos ? "127.0.0.1" : text.substr(0, colon);
  const std::string_view digits = text.substr(colon + 1);
  ListenAddress address{std::string(without_brackets(host))};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), address.port);
  const bool is_ambiguous = address.host == host && host.find(':') != std::string_view::npos;
  if (error != std::errc{} || end != digits.data() + digits.size() || is_ambiguous) {
    throw InputError(fmt::format(
        "{} is not an address; write 9090 for loopback, :9090 for every address, 10.0.0.5:9090 or [::1]:9090",
        excerpt(text)));
  }
  return address;
}

Visitor visitor_of(const HttpRequest& request, const AccessRules& rules) {
  const std::string given = request.token.empty() ? token_in(request.authorization) : request.token;
  if (is_token(given, rules.read_token)) return Visitor::reader;
  return is_token(given, rules.admin_token) ? Visitor::admin : Visitor::stranger;
}

bool is_open_path(std::string_view path) { return path == "/metrics" || path == "/healthz" || path == "/readyz"; }

std::optional<HttpResponse> refusal_of(const HttpRequest& request, const AccessRules& rules) {
  const bool is_api = request.path.starts_with("/api/");
  if (request.is_post && !is_api) return HttpResponse(HttpStatus::method_not_allowed, "This is only to be read.\n");
  if (is_open_path(request.path)) {
    if (!rules.is_loopback || names_this_machine(request.host, rules.own_host)) return std::nullopt;
    return HttpResponse(HttpStatus::forbidden, "On loopback, the Host header must be localhost or its address.\n");
  }
  if (rules.read_token.empty() && rules.admin_token.empty()) {
    return HttpResponse(HttpStatus::forbidden,
                        "Beyond loopback, the dashboard is off until `queue work` is given $QUEUE_HTTP_TOKEN or "
                        "$QUEUE_HTTP_ADMIN_TOKEN.\n");
  }
  if (!is_api) return std::nullopt;
  const Visitor visitor = visitor_of(request, rules);
  if (visitor == Visitor::stranger) {
    return HttpResponse(HttpStatus::unauthorized,
                        "This needs a bearer token. `queue dashboard` prints a link that signs in.\n");
  }
  if (!request.is_post) return std::nullopt;
  if (visitor != Visitor::admin)
    return HttpResponse(HttpStatus::forbidden, "This token only reads. Actions need $QUEUE_HTTP_ADMIN_TOKEN.\n");
  if (could_be_forged(request))
    return HttpResponse(HttpStatus::forbidden, "An action must be application/json, and from no other site.\n");
  return std::nullopt;
}

}  // namespace queue
