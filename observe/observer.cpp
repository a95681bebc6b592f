#include "observe/observer.hpp"

#include "core/log.hpp"
#include "core/text.hpp"
#include "observe/dashboard/dashboard.hpp"
#include "observe/http/server.hpp"
#include "observe/http/sign_in.hpp"
#include "observe/metrics/metrics.hpp"

namespace queue {

class Observer::Routes {
 public:
  Routes(EventLoop& loop, const PoolView& pool, const ListenAddress& address)
      : pool_(pool),
        reader_(loop, pool.config->redis),
        fleet_(loop, reader_),
        dashboard_(loop, pool, reader_, fleet_),
        server_(loop, address, std::bind_front(&Routes::answer, this)) {
    rules_ = {server_.is_loopback(), address.host, token_from(read_token_variable), token_from(admin_token_variable)};
    log::info("listening", {{"url", "http://" + server_.address()}});
    SignIn sign_in{
        .address = server_.address(), .config = pool.config->path, .name_space = pool.config->redis.name_space};
    if (rules_.read_token.empty() && rules_.admin_token.empty()) {
      if (!rules_.is_loopback) {
        log::warn("the dashboard is off", {{"reason", "the address is not loopback, and QUEUE_HTTP_TOKEN is not set"}});
        return;
      }
      sign_in.token = rules_.admin_token = new_token();
    }
    sign_in_.emplace(loop, sign_in);
  }

  [[nodiscard]] Dashboard& dashboard() { return dashboard_; }

 private:
  void answer(const HttpRequest& request, Respond respond) {
    if (const auto refusal = refusal_of(request, rules_)) {
      if (request.is_post && request.path.starts_with("/api/"))
        log::warn("action refused", {{"path", utf8_prefix(request.path, max_logged_path_bytes)},
                                     {"client", request.client},
                                     {"reason", trimmed(*refusal->body)}});
      return respond(*refusal);
    }
    if (!is_open_path(request.path))
      return dashboard_.answer(request, visitor_of(request, rules_) == Visitor::admin, std::move(respond));
    // This runs on the supervisor's loop, so any answer shows that the loop is alive.
    if (request.path == "/healthz") return respond({HttpStatus::ok, "ok\n"});
    if (request.path == "/readyz") return respond(readiness());
    fleet_.get(pool_.config, [this, respond = std::move(respond)](const FleetCache::Seen& seen) {
      respond({HttpStatus::ok, metrics_.text(pool_, seen.view.get()), "text/plain; version=0.0.4; charset=utf-8"});
    });
  }

  [[nodiscard]] HttpResponse readiness() const {
    if (pool_.report().draining) return {HttpStatus::unavailable, "shutting down\n"};
    if (!pool_.store_answers()) return {HttpStatus::unavailable, "the store does not answer\n"};
    return {HttpStatus::ok, "ready\n"};
  }

  static constexpr std::size_t max_logged_path_bytes = 80;

  const PoolView& pool_;
  Reader reader_;
  FleetCache fleet_;
  Dashboard dashboard_;
  Metrics metrics_;
  AccessRules rules_;
  HttpServer server_;
  std::optional<SignInSocket> sign_in_;
};

Observer::Observer(EventLoop& loop, PoolView pool, const std::optional<ListenAddress>& address)
    : pool_(std::move(pool)), routes_(address ? std::make_unique<Routes>(loop, pool_, *address) : nullptr) {}

Observer::~Observer() = default;

void Observer::hear_beat(const BeatReply& reply) {
  if (!routes_) return;
  routes_->dashboard().note({reply.waiting.value_or(0), reply.delayed.value_or(0), reply.running.value_or(0)});
}

}  // namespace queue
