// An HTTP server on the event loop. It never waits for a client. Beast stays behind this header.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "observe/http/access.hpp"
#include "observe/http/http.hpp"
#include "process/event_loop.hpp"

namespace queue {

class HttpServer {
 public:
  using OnRequest = std::function<void(const HttpRequest&, Respond)>;

  /// `on_request` gets each GET, HEAD and POST. Throws InputError if the address cannot be had.
  HttpServer(EventLoop& loop, const ListenAddress& address, OnRequest on_request);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  [[nodiscard]] bool is_loopback() const;
  /// With the port that it got, such as "127.0.0.1:9090".
  [[nodiscard]] std::string address() const;

 private:
  class Acceptor;
  std::shared_ptr<Acceptor> acceptor_;
};

}  // namespace queue
