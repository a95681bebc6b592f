#include "store/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/random.hpp"
#include "core/text.hpp"
#include "store/library.hpp"

namespace queue {
namespace {

constexpr Duration patience_before_first_reply = 1500ms;
/// Long enough for a restart or a failover, and well within the time for which the store remembers a numbered call.
constexpr Duration patience_in_an_outage = 15s;
constexpr int max_maintenance_rounds = 50;
constexpr std::size_t client_name_digits = 24;

}  // namespace

Client::Client(const RedisConfig& redis, LinkOptions options)
    : link_(loop_, redis, store_library(), options),
      name_(random_name(client_name_digits)),
      patience_(patience_in_an_outage) {}

Parts Client::call(std::string_view function, const Parts& arguments) {
  return repeat(&Link::call, function, arguments);
}

Parts Client::call_once(std::string_view function, Parts arguments) {
  return repeat_numbered(&Link::call, function, std::move(arguments));
}

Parts Client::call_once_replicated(std::string_view function, Parts arguments) {
  return repeat_numbered(&Link::call_replicated, function, std::move(arguments));
}

void Client::catch_up() {
  for (int round = 0; round < max_maintenance_rounds; ++round) {
    if (call("maintain").at(0) == "0") return;
  }
}

void Client::rest(Duration span) {
  bool rested = false;
  Timer pause(loop_);
  pause.after(span, [&] { rested = true; });
  loop_.run_until([&] { return rested; });
}

Parts Client::repeat_numbered(Send send, std::string_view function, Parts arguments) {
  arguments.insert(arguments.begin(), {name_, std::to_string(++last_number_)});
  try {
    return repeat(send, function, arguments);
  } catch (const StoreError& error) {
    if (error.fault() != StoreFault::unreachable || !reached_) throw;
    throw StoreError(error.fault(), fmt::format("{}\nThe last request may have taken effect.", error.what()));
  }
}

StoreReply Client::send_once(Send send, std::string_view function, const Parts& arguments) {
  std::optional<StoreReply> reply;
  (link_.*send)(function, arguments, [&](StoreReply answer) { reply = std::move(answer); });
  loop_.run_until([&] { return reply.has_value(); });
  return std::move(*reply);
}

bool Client::make_room() { return send_once(&Link::call, "make_room", {}).parts == Parts{"1"}; }

std::string Client::note_on_dead_jobs() {
  const Parts size = send_once(&Link::call, "dead_size", {}).parts;
  if (size.size() < 2 || size[0] == "0") return "";
  return fmt::format("\nIt keeps {}, in {}. `queue purge --state dead --yes` frees that.",
                     counted(std::stoll(size[0]), "dead job"), format_size(Bytes{std::stoll(size[1])}));
}

Parts Client::repeat(Send send, std::string_view function, const Parts& arguments) {
  const auto deadline = Clock::now() + (reached_ ? patience_ : std::min(patience_, patience_before_first_reply));
  for (int failures = 1;; ++failures) {
    StoreReply reply = send_once(send, function, arguments);
    while (reply.error && reply.error->fault() == StoreFault::out_of_memory && make_room()) {
      reply = send_once(send, function, arguments);
    }
    if (!reply.error) {
      reached_ = true;
      return std::move(reply.parts);
    }
    if (reply.error->fault() == StoreFault::unreachable && Clock::now() < deadline) {
      rest(reconnect_pause(failures));
      if (Clock::now() < deadline) continue;
    }
    if (reply.error->fault() != StoreFault::out_of_memory) throw StoreError(*reply.error);
    throw StoreError(StoreFault::out_of_memory, reply.error->what() + note_on_dead_jobs());
  }
}

}  // namespace queue
