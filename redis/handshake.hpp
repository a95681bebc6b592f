// Makes a new connection ready for calls: logs in, vets the server and its data, and sees to the function library.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/redis_url.hpp"
#include "redis/connection.hpp"
#include "redis/function_library.hpp"
#include "redis/migration.hpp"
#include "redis/refusal.hpp"
#include "redis/server_facts.hpp"

namespace queue {

struct Greeting {
  std::optional<StoreRefusal> refusal;
  std::optional<ServerFacts> server;   ///< none where INFO is not allowed
  std::optional<Objection> objection;  ///< the library was not loaded, so calls go through its `translate`
};

/// The AUTH command for a login.
[[nodiscard]] std::string encode_login(const RedisLogin& login);

/// What an error in reply to AUTH means. Never the server's own words, which may quote the password.
[[nodiscard]] StoreRefusal classify_login_error(std::string_view text);

/// One round trip, unless the library has to be loaded or the data migrated. `on_done` is not called if the connection
/// is lost. Without a library it only logs in, and refuses a replica.
void shake_hands(const Visit& visit, const RedisUrl& url, const FunctionLibrary* library,
                 std::function<void(Greeting)> on_done);

}  // namespace queue
