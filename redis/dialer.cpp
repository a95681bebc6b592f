#include "redis/dialer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "redis/embedded/store_address.hpp"
#include "redis/embedded/store_upkeep.hpp"
#include "redis/tls.hpp"

namespace queue {
namespace {

constexpr int max_redirections = 5;
constexpr Duration shortest_private_store_pause = 2ms;
constexpr Duration longest_private_store_pause = 100ms;
// After a planned failover the old primary takes writes for several seconds more, and then drops them.
constexpr Duration failover_poll = 1s;

}  // namespace

std::string namespace_key(const RedisConfig& redis) { return '{' + redis.name_space + '}'; }

Dialer::Dialer(EventLoop& loop, const RedisConfig& redis, const FunctionLibrary* library, LinkOptions options,
               Events events)
    : loop_(loop),
      library_(library),
      options_(options),
      events_(std::move(events)),
      key_(namespace_key(redis)),
      timer_(loop) {
  if (!redis.url.empty()) url_ = parse_redis_url(redis.url);
  // A handler knows its pool's private store by a URL, and must be able to start it again like any other command.
  if (const auto state_dir = redis.url.empty() ? std::optional(redis.state_dir) : state_dir_behind(url_)) {
    private_store_ = std::make_unique<PrivateStore>(*state_dir, options.starts_private_store);
    description_ = "the private store in " + printable(*state_dir);
    return;
  }
  description_ = printable(describe_redis_url(url_));
  if (url_.tls) tls_ = redis.tls;
  // A bad file is the config's fault, which should show at once and not only when the server is up.
  if (url_.tls && redis.tls != TlsConfig{}) static_cast<void>(make_tls_context(redis.tls));
  if (url_.sentinel_service) sentinels_ = std::make_unique<Sentinels>(loop, url_, tls_, options.timeout);
}

void Dialer::open() {
  if (std::exchange(open_, true)) return;
  redirections_ = 0;
  if (private_store_) {
    private_store_deadline_ = Clock::now() + options_.timeout;
    private_store_pause_ = shortest_private_store_pause;
    dial_private_store();
  } else if (sentinels_) {
    sentinels_->ask([this](const Sentinels::Answer& answer) {
      if (const auto* primary = std::get_if<HostPort>(&answer)) {
        dial(*primary);
      } else {
        give_up(std::get<StoreRefusal>(answer));
      }
    });
  } else if (const auto node = cluster_.current()) {
    dial(*node);
  } else if (url_.hosts.empty()) {
    connect({.socket_path = url_.socket_path});
  } else {
    dial(url_.hosts.front());
  }
}

void Dialer::close() {
  open_ = ready_ = false;
  place_ = {};
  connection_.reset();
  timer_.cancel();
}

StoreError Dialer::explain(StoreRefusal refusal) const {
  if (private_store_ && refusal.fault == StoreFault::unreachable && private_store_->disk_is_full()) {
    refusal.cause = fmt::format("its disk is full ({})", refusal.cause);
  }
  if (private_store_ && refusal.fault == StoreFault::out_of_memory) refusal.cause = private_store_is_full;
  const bool elsewhere = !place_.host.empty() && std::ranges::find(url_.hosts, place_) == url_.hosts.end();
  if (!elsewhere) return explain_refusal(refusal, description_);
  return explain_refusal(refusal, fmt::format("{} (at {})", description_, printable(format_host_port(place_))));
}

void Dialer::dial_private_store() {
  std::optional<std::string> socket_path;
  try {
    socket_path = private_store_->ensure_running();
  } catch (const StoreError& error) {
    give_up({error.fault(), error.what()});
    return;
  }
  if (socket_path) {
    connect({.socket_path = *socket_path});
  } else {
    await_private_store({.cause = "its redis-server is not running"});
  }
}

// A server that is just starting or stopping is part of the private store's life, and no fault yet.
void Dialer::await_private_store(const StoreRefusal& refusal) {
  if (refusal.kind == StoreRefusal::Kind::loading) private_store_deadline_ = Clock::now() + options_.timeout;
  if (Clock::now() >= private_store_deadline_) {
    give_up(refusal);
    return;
  }
  connection_.reset();
  timer_.after(private_store_pause_, [this] { dial_private_store(); });
  private_store_pause_ = std::min(private_store_pause_ * 9 / 8, longest_private_store_pause);
}

void Dialer::dial(const HostPort& place) {
  place_ = place;
  const std::string& url_host = url_.hosts.empty() ? place.host : url_.hosts.front().host;
  connect({.place = place, .tls = tls_, .url_host = url_host});
}

void Dialer::connect(RedisEndpoint endpoint) {
  connection_ = std::make_unique<RedisConnection>(loop_, std::move(endpoint), options_.timeout,
                                                  [this](const StoreRefusal& refusal) { refused(refusal); });
  shake_hands({*connection_, key_, url_.database, private_store_ != nullptr}, url_, library_,
              [this](const Greeting& greeting) { greeted(greeting); });
}

void Dialer::greeted(const Greeting& greeting) {
  if (greeting.refusal) {
    refused(*greeting.refusal);
    return;
  }
  if (!greeting.server && options_.starts_private_store && !std::exchange(warned_unvetted_, true)) {
    log::warn("cannot tell whether Redis may evict jobs; allow this user the INFO command", {{"store", description_}});
  }
  const bool is_cluster = greeting.server && greeting.server->mode == "cluster";
  if ((is_cluster || cluster_.current()) && !place_.host.empty()) {
    cluster_.prefer(place_);
    connection_->send(encode_command({"CLUSTER", "NODES"}), [this](const Resp& reply) {
      cluster_.learn(reply.parts.empty() ? "" : reply.parts.front(), url_.hosts);
    });
  }
  if (private_store_) {
    if (private_store_->needs_rewrite()) connection_->send(encode_command({"BGREWRITEAOF"}), [](const Resp&) {});
    private_store_->answered();
  }
  replicas_ = greeting.server ? greeting.server->replicas : 0;
  objection_ = greeting.objection;
  if (sentinels_) watch_for_failover();
  ready_ = true;
  events_.on_ready();
}

void Dialer::watch_for_failover() {
  timer_.after(failover_poll, [this] {
    sentinels_->ask([this](const Sentinels::Answer& answer) {
      if (!ready_) return;
      const auto* primary = std::get_if<HostPort>(&answer);
      if (primary == nullptr || *primary == place_) {
        watch_for_failover();
      } else {
        give_up({.cause = fmt::format("it has failed over to {}", printable(format_host_port(*primary)))});
      }
    });
  });
}

void Dialer::refused(const StoreRefusal& refusal) {
  if (private_store_ && !ready_ && refusal.fault == StoreFault::out_of_memory) {
    // A full store takes no new library, and so could never be drained. Its keeper puts the bound back.
    connection_->send(encode_command({"CONFIG", "SET", "maxmemory", "0"}),
                      [this, refusal](const Resp&) { await_private_store(refusal); });
    return;
  }
  if (private_store_ && !ready_ && refusal.fault == StoreFault::unreachable) {
    await_private_store(refusal);
    return;
  }
  if (const auto owner = parse_node_address(refusal.moved_to, place_.host);
      owner && ++redirections_ <= max_redirections) {
    if (!cluster_.current()) cluster_.learn("", url_.hosts);
    cluster_.prefer(*owner);
    dial(*owner);
    return;
  }
  cluster_.pass_over();
  if (sentinels_) sentinels_->doubt();
  give_up(refusal);
}

void Dialer::give_up(const StoreRefusal& refusal) {
  const StoreError error = explain(refusal);
  close();
  events_.on_lost(error);
}

}  // namespace queue
