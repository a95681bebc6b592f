#include "observe/http/server.hpp"

#include <list>
#include <optional>

#include <fmt/core.h>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/url/parse.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

namespace http = boost::beast::http;
using Tcp = boost::asio::ip::tcp;
using ErrorCode = boost::system::error_code;

/// Clients must not use up the pool's descriptors. The quietest client makes way, so stuck ones keep nobody out.
constexpr std::size_t max_connections = 64;
constexpr std::uint32_t max_header_bytes = 32 << 10;
constexpr std::uint64_t max_body_bytes = 128 << 10;
/// The time that a client has to send a whole request, or to take a whole response.
constexpr Duration patience_with_a_client = 10s;
/// The pause after a failed accept, as when descriptors have run out.
constexpr Duration accept_pause = 100ms;

constexpr std::string_view safety_headers =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n";

std::string head_of(const HttpResponse& response, bool keep_alive) {
  const auto status = static_cast<unsigned>(response.status);
  const std::string_view extra = response.status == HttpStatus::unauthorized
                                     ? "WWW-Authenticate: Bearer realm=\"queue\"\r\n"
                                 : response.status == HttpStatus::method_not_allowed ? "Allow: GET, HEAD\r\n"
                                                                                     : "";
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n{}{}\r\n", status,
                     std::string_view(http::obsolete_reason(http::int_to_status(status))), response.type,
                     response.body->size(), keep_alive ? "keep-alive" : "close", safety_headers, extra);
}

/// "localhost" may be two addresses, of which clients try IPv4 as a rule.
Tcp::endpoint endpoint_of(EventLoop& loop, const ListenAddress& address) {
  const auto found = Tcp::resolver(loop.context()).resolve(address.host, std::to_string(address.port));
  for (const auto& each : found) {
    if (each.endpoint().address().is_v4()) return each.endpoint();
  }
  return found.begin()->endpoint();
}

}  // namespace

/// Lives for as long as an operation or an answer is pending.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(EventLoop& loop, Tcp::socket socket, HttpServer::OnRequest on_request)
      : socket_(std::move(socket)), on_request_(std::move(on_request)), deadline_(loop) {}

  void read() {
    parser_.emplace().header_limit(max_header_bytes);
    parser_->body_limit(max_body_bytes);
    limit_time();
    http::async_read(socket_, buffer_, *parser_, [self = shared_from_this()](ErrorCode error, std::size_t) {
      if (self->is_open()) self->dispatch(error);
    });
  }

  void close() {
    ErrorCode ignored;
    socket_.close(ignored);
  }

  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  [[nodiscard]] Instant last_active() const { return last_active_; }

 private:
  void limit_time() {
    last_active_ = Clock::now();
    deadline_.after(patience_with_a_client, [this] { close(); });
  }

  void dispatch(ErrorCode error) {
    if (error && !parser_->got_some()) return;
    const auto& message = parser_->get();
    keep_alive_ = !error && parser_->is_done() && message.keep_alive();
    wants_body_ = message.method() != http::verb::head;
    const auto target = boost::urls::parse_origin_form(message.target());
    if (error == http::error::body_limit)
      return write({HttpStatus::bad_request, fmt::format("A body may have {} bytes at most.\n", max_body_bytes)});
    if (error || !target) return write({HttpStatus::bad_request, "This is not a valid HTTP request.\n"});
    const bool is_post = message.method() == http::verb::post;
    if (wants_body_ && !is_post && message.method() != http::verb::get)
      return write({HttpStatus::method_not_allowed, "This server does not know that method.\n"});

    ErrorCode gone;
    HttpRequest request{.path = target->path(),
                        .host = std::string(message[http::field::host]),
                        .authorization = std::string(message[http::field::authorization]),
                        .token = std::string(message["X-Queue-Token"]),
                        .fetch_site = std::string(message["Sec-Fetch-Site"]),
                        .content_type = std::string(message[http::field::content_type]),
                        .client = socket_.remote_endpoint(gone).address().to_string(),
                        .is_post = is_post,
                        .body = message.body()};
    for (const auto& parameter : target->params()) request.query.emplace(parameter.key, parameter.value);
    // A search or an action on many jobs takes as long as it takes.
    deadline_.cancel();
    on_request_(request, [self = shared_from_this()](const HttpResponse& response) { self->write(response); });
  }

  void write(const HttpResponse& response) {
    if (!is_open()) return;
    head_ = head_of(response, keep_alive_);
    const std::array parts{boost::asio::const_buffer(head_.data(), head_.size()),
                           boost::asio::const_buffer(response.body->data(), wants_body_ ? response.body->size() : 0)};
    limit_time();
    boost::asio::async_write(socket_, parts,
                             [self = shared_from_this(), body = response.body](ErrorCode error, std::size_t) {
                               if (!error && self->keep_alive_) self->read();
                             });
  }

  Tcp::socket socket_;
  HttpServer::OnRequest on_request_;
  Timer deadline_;
  Instant last_active_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string head_;
  bool keep_alive_ = false;
  bool wants_body_ = true;
};

class HttpServer::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(EventLoop& loop, const ListenAddress& address, OnRequest on_request)
      : loop_(loop), socket_(loop.context()), on_request_(std::move(on_request)), pause_(loop) {
    Tcp::endpoint endpoint = address.host.empty() ? Tcp::endpoint(Tcp::v6(), address.port) : endpoint_of(loop, address);
    ErrorCode error;
    socket_.open(endpoint.protocol(), error);
    if (error && address.host.empty()) endpoint = {Tcp::v4(), address.port};  // a kernel without IPv6
    if (error) socket_.open(endpoint.protocol());
    if (endpoint.address().is_v6()) socket_.set_option(boost::asio::ip::v6_only(false));
    socket_.set_option(Tcp::acceptor::reuse_address(true));
    socket_.bind(endpoint);
    socket_.listen();
    endpoint_ = socket_.local_endpoint();
  }

  void accept() {
    socket_.async_accept([self = shared_from_this()](ErrorCode error, Tcp::socket client) {
      if (!self->socket_.is_open()) return;
      if (error) return self->pause_.after(accept_pause, [acceptor = self.get()] { acceptor->accept(); });
      self->admit(std::move(client));
      self->accept();
    });
  }

  void close() {
    ErrorCode ignored;
    socket_.close(ignored);
    for (const auto& connection : open_connections()) connection->close();
  }

  [[nodiscard]] const Tcp::endpoint& endpoint() const { return endpoint_; }

 private:
  std::vector<std::shared_ptr<HttpConnection>> open_connections() {
    std::erase_if(connections_, [](const auto& each) { return each.expired() || !each.lock()->is_open(); });
    return {connections_.begin(), connections_.end()};
  }

  void admit(Tcp::socket client) {
    if (const auto open = open_connections(); open.size() >= max_connections)
      std::ranges::min(open, {}, &HttpConnection::last_active)->close();
    const auto connection = std::make_shared<HttpConnection>(loop_, std::move(client), on_request_);
    connections_.push_back(connection);
    connection->read();
  }

  EventLoop& loop_;
  Tcp::acceptor socket_;
  Tcp::endpoint endpoint_;
  OnRequest on_request_;
  Timer pause_;
  std::list<std::weak_ptr<HttpConnection>> connections_;
};

HttpServer::HttpServer(EventLoop& loop, const ListenAddress& address, OnRequest on_request) {
  try {
    acceptor_ = std::make_shared<Acceptor>(loop, address, std::move(on_request));
  } catch (const boost::system::system_error& error) {
    throw InputError(fmt::format("--listen: cannot listen on {}:{}: {}", printable(address.host), address.port,
                                 error.code().message()));
  }
  acceptor_->accept();
}

HttpServer::~HttpServer() { acceptor_->close(); }

bool HttpServer::is_loopback() const { return acceptor_->endpoint().address().is_loopback(); }

std::string HttpServer::address() const {
  const auto host = acceptor_->endpoint().address();
  return fmt::format("{}:{}", host.is_v6() ? "[" + host.to_string() + "]" : host.to_string(),
                     acceptor_->endpoint().port());
}

}  // namespace queue
