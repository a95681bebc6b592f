#include "fleet/membership.hpp"

#include <algorithm>

#include "store/library.hpp"
#include "store/witness.hpp"

namespace queue {

Membership::Membership(EventLoop& loop, const RedisConfig& redis, std::string id, Hooks hooks)
    : id_(std::move(id)),
      // A connection that has gone silent must be replaced while there is lease left.
      link_(loop, redis, store_library(), {.timeout = std::clamp<Duration>(redis.lease / 3, 1s, 5s)}),
      hooks_(std::move(hooks)),
      machine_(*this, redis.lease) {}

void Membership::call(std::string_view function, const std::vector<std::string>& arguments, OnParts on_parts) {
  link_.call(function, arguments, [this, on_parts = std::move(on_parts)](const StoreReply& reply) {
    if (reply.error) return machine_.on_call_failed(*reply.error, Clock::now());
    on_parts(reply.parts);
  });
}

void Membership::join(JoinRequest request) {
  request.identity = own_identity();
  request.clock = monotonic_ms();
  call("join", arguments_of(id_, request), [this](const auto& parts) {
    const JoinReply reply = parse_join_reply(parts);
    for (const auto& [id, identity] : reply.others) neighbours_.add(id, identity);
    machine_.on_joined(reply, Clock::now());
  });
}

void Membership::put_policy(const std::vector<std::string>& piece) {
  call(Policy::put_function, piece, [this](const auto&) { machine_.on_policy_put(Clock::now()); });
}

void Membership::beat() {
  BeatRequest request = hooks_.compose_beat();
  request.clock = monotonic_ms();
  call("beat", arguments_of(id_, request), [this](const auto& parts) {
    const auto reply = decode_json<BeatReply>(parts.at(0));
    if (!reply.lost) hooks_.on_beat(reply);
    machine_.on_beat(reply, Clock::now());
  });
}

void Membership::release(const ReleaseRequest& request) {
  call("release", arguments_of(id_, request),
       [this](const auto& parts) { machine_.on_released(parts.at(0), Clock::now()); });
}

void Membership::remove_neighbour(const std::string& supervisor) {
  call("leave", {supervisor, "died"}, [this](const auto&) { machine_.on_neighbour_removed(Clock::now()); });
}

void Membership::leave() {
  link_.call("leave", {id_, "left"},
             [this](const StoreReply& reply) { reply.error ? machine_.on_leave_failed() : machine_.on_left(); });
}

void Membership::subscribe() {
  link_.subscribe(
      "pools", [this](std::string_view hint) { machine_.on_hint(parse_hint(hint, id_), Clock::now()); },
      [this] { machine_.on_subscribed(Clock::now()); });
}

}  // namespace queue
