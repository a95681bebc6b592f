#include "redis/handshake.hpp"

#include <charconv>
#include <cstdint>
#include <memory>
#include <utility>

#include <fmt/core.h>

#include "core/text.hpp"

namespace queue {
namespace {

using OnGreeting = std::function<void(Greeting)>;

std::optional<std::int64_t> part_as_number(const Resp& reply, std::size_t index) {
  if (index >= reply.parts.size()) return std::nullopt;
  const std::string& text = reply.parts[index];
  std::int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

std::string encode_version_call(const std::string& prefix = "queue_") {
  return encode_command({"FCALL", prefix + "version", "0"});
}

std::optional<StoreRefusal> vet_selection(const Resp& select) {
  if (!select.error) return std::nullopt;
  StoreRefusal refusal = classify_error_reply(*select.error);
  if (refusal.fault == StoreFault::broken) refusal.fault = StoreFault::unfit;
  return refusal;
}

Greeting vet_server(const Resp& info, const Resp& format, const FunctionLibrary& library) {
  Greeting greeting;
  std::optional<ServerFacts>& server = greeting.server;
  if (!info.parts.empty()) server = parse_server_info(info.parts.front());
  const std::optional<std::string> unfit = server ? why_server_is_unfit(*server) : std::nullopt;
  if (format.error) greeting.refusal = classify_error_reply(*format.error);

  // Only the node that has the namespace's slot matters.
  if (greeting.refusal && greeting.refusal->kind == StoreRefusal::Kind::moved) return greeting;
  if (unfit) greeting.refusal = {StoreFault::unfit, *unfit};
  if (greeting.refusal) return greeting;

  if (server && server->is_replica) {
    greeting.refusal = classify_error_reply("READONLY");
  } else if (const auto found = part_as_number(format, 0); found && std::cmp_greater(*found, library.format)) {
    greeting.refusal = {StoreFault::unfit,
                        fmt::format("its data is in format {}, which is newer than this release's format {}; "
                                    "upgrade queue",
                                    *found, library.format)};
  }
  return greeting;
}

Greeting vet_plain_server(const Resp& info) {
  if (info.parts.empty()) return {};
  const ServerFacts server = parse_server_info(info.parts.front());
  return {server.is_replica ? std::optional(classify_error_reply("READONLY")) : std::nullopt, server};
}

bool library_is_outdated(const Resp& version, const FunctionLibrary& library) {
  const auto revision = part_as_number(version, 0);
  if (!revision || std::cmp_less(*revision, library.revision)) return true;
  return std::cmp_equal(*revision, library.revision) &&
         (version.parts.size() < 2 || version.parts[1] != library.digest);
}

// Loading the library and asking for its version work on any server that has functions, whatever version it claims.
StoreRefusal classify_function_error(std::string_view text, const Greeting& greeting) {
  StoreRefusal refusal = classify_error_reply(text);
  if (refusal.fault != StoreFault::broken) return refusal;
  const std::string name = greeting.server ? product_and_version(*greeting.server) : "this server";
  return {StoreFault::unfit, fmt::format("{} does not run the Redis functions (FCALL, FUNCTION LOAD) that queue is "
                                         "built on; docs/redis.md lists the servers that do. It said {}",
                                         name, excerpt(refusal.cause, 160))};
}

/// The steps of a handshake once the server has been found fit: the library, then the data.
class Preparation : public std::enable_shared_from_this<Preparation> {
 public:
  Preparation(Visit visit, const FunctionLibrary& library, Greeting greeting, bool data_is_older, OnGreeting on_done)
      : visit_(std::move(visit)),
        library_(library),
        greeting_(std::move(greeting)),
        data_is_older_(data_is_older),
        on_done_(std::move(on_done)) {}

  /// `version` is what the server's library, or once `is_aside_` its side library, says of itself.
  void provide_library(const Resp& version) {
    const bool missing = version.error && classify_error_reply(*version.error).kind == StoreRefusal::Kind::no_function;
    if (version.error && !missing) return finish(classify_function_error(*version.error, greeting_));
    const auto format = part_as_number(version, 2);
    if (!is_aside_ && format && std::cmp_greater(*format, library_.format)) {
      is_aside_ = true;
      visit_.connection.send(version_call(), std::bind_front(&Preparation::provide_library, shared_from_this()));
    } else if (!missing && !library_is_outdated(version, library_)) {
      provide_data();
    } else if (format || is_aside_ || library_.migration == nullptr) {
      load(!missing);
    } else {
      library_.migration->vet_load(visit_, !missing,
                                   std::bind_front(&Preparation::vetted, shared_from_this(), !missing));
    }
  }

 private:
  [[nodiscard]] std::string version_call() const {
    return is_aside_ ? encode_version_call(library_.prefix) : encode_version_call();
  }

  void vetted(bool has_library, std::optional<Objection> objection) {
    if (objection) return give_way(std::move(*objection));
    load(has_library);
  }

  void give_way(Objection objection) {
    if (objection.translate == nullptr) return finish(objection.refusal);
    greeting_.objection = std::move(objection);
    finish(std::nullopt);
  }

  // A missing library is loaded without REPLACE, so as not to overwrite a newer release's that is loaded meanwhile.
  void load(bool replaces) {
    const std::string source = is_aside_ ? library_.side_source() : library_.source();
    const std::string command = replaces ? encode_command({"FUNCTION", "LOAD", "REPLACE", source})
                                         : encode_command({"FUNCTION", "LOAD", source});
    // A full Redis loads no functions, and without them nothing could empty the private store.
    const auto bound = visit_.is_private_store && greeting_.server ? greeting_.server->max_memory : std::nullopt;
    if (bound) set_max_memory({});
    visit_.connection.send(command,
                           [self = shared_from_this()](const Resp& reply) { self->load_error_ = reply.error; });
    if (bound) set_max_memory(*bound);
    visit_.connection.send(version_call(), std::bind_front(&Preparation::loaded, shared_from_this()));
  }

  void set_max_memory(Bytes bound) const {
    visit_.connection.send(encode_command({"CONFIG", "SET", "maxmemory", std::to_string(bound.count)}),
                           [](const Resp&) {});
  }

  void loaded(const Resp& version) {
    if (!load_error_) return provide_data();
    const bool lost_race = load_error_->ends_with("already exists") || !library_is_outdated(version, library_);
    if (lost_race && ++races_lost_ <= max_races) return provide_library(version);
    StoreRefusal refusal = classify_function_error(*load_error_, greeting_);
    refusal.cause += " (while loading the function library)";
    const bool has_earlier_library = !version.error && !part_as_number(version, 2) && library_.migration != nullptr;
    if (!has_earlier_library || refusal.fault != StoreFault::out_of_memory) return finish(refusal);
    // Jobs and records must still be purged, to make room.
    give_way({refusal, library_.migration->translator()});
  }

  void provide_data() {
    if (!data_is_older_ || library_.migration == nullptr) return finish(std::nullopt);
    library_.migration->convert(visit_, std::bind_front(&Preparation::finish, shared_from_this()));
  }

  void finish(std::optional<StoreRefusal> refusal) {
    greeting_.refusal = std::move(refusal);
    on_done_(std::move(greeting_));
  }

  static constexpr int max_races = 2;  ///< one for the library and one for the side library

  Visit visit_;
  const FunctionLibrary& library_;
  Greeting greeting_;
  bool data_is_older_;
  OnGreeting on_done_;
  bool is_aside_ = false;  ///< a later format has the library `queue`
  std::optional<std::string> load_error_;
  int races_lost_ = 0;
};

}  // namespace

std::string encode_login(const RedisLogin& login) {
  return login.user.empty() ? encode_command({"AUTH", login.password})
                            : encode_command({"AUTH", login.user, login.password});
}

StoreRefusal classify_login_error(std::string_view text) {
  StoreRefusal refusal = classify_error_reply(text);
  if (refusal.fault != StoreFault::broken) return refusal;
  if (text.find("without any password configured") != std::string_view::npos) {
    return {StoreFault::denied, "the URL has a password, but the server has none set"};
  }
  return {StoreFault::denied, "it refused the user name or password"};
}

void shake_hands(const Visit& visit, const RedisUrl& url, const FunctionLibrary* library, OnGreeting on_done) {
  const bool logs_in = url.login.given();
  const bool selects = url.database != 0;
  std::vector<std::string> commands;
  if (logs_in) commands.push_back(encode_login(url.login));
  if (selects) commands.push_back(encode_command({"SELECT", std::to_string(url.database)}));
  commands.push_back(encode_command({"INFO"}));
  if (library != nullptr) {
    commands.push_back(encode_command({"HGET", visit.key + ":meta", "format"}));
    commands.push_back(encode_version_call());
  }

  visit.connection.send_all(commands, [=, on_done = std::move(on_done)](std::vector<Resp> replies) {
    auto reply = replies.cbegin();
    std::optional<StoreRefusal> refusal;
    if (logs_in) {
      if (const auto& error = reply++->error) refusal = classify_login_error(*error);
    }
    if (selects && !refusal) refusal = vet_selection(*reply++);
    if (refusal) return on_done({refusal});
    if (library == nullptr) return on_done(vet_plain_server(*reply));
    const Greeting greeting = vet_server(reply[0], reply[1], *library);
    if (greeting.refusal) return on_done(greeting);
    const std::vector<std::string>& format = reply[1].parts;
    const bool data_is_older = !format.empty() && format.front() != std::to_string(library->format);
    std::make_shared<Preparation>(visit, *library, greeting, data_is_older, on_done)->provide_library(replies.back());
  });
}

}  // namespace queue
