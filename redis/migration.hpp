// Where a handshake lets a migration deal with the library and the data of an earlier format.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "redis/connection.hpp"
#include "redis/refusal.hpp"

namespace queue {

/// A connection that has logged in and is not yet ready for calls.
struct Visit {
  RedisConnection& connection;
  std::string key;  ///< the namespace, in braces
  int database = 0;
  bool is_private_store = false;
};

/// Gives the command that has the effect of an FCALL's `words` under an earlier format's library, if there is one.
using Translator = std::optional<std::string> (*)(std::vector<std::string> words);

/// Why the server's library must stay as it is for now.
struct Objection {
  StoreRefusal refusal;            ///< for each call that cannot be translated
  Translator translate = nullptr;  ///< without it, the whole connection is refused
};

/// A callback is not called if the connection is lost.
class Migration {
 public:
  virtual ~Migration() = default;

  /// Comes before the library is loaded on a server that has none, or one that names no format.
  virtual void vet_load(const Visit& visit, bool has_library,
                        std::function<void(std::optional<Objection>)> on_done) const = 0;

  [[nodiscard]] virtual Translator translator() const = 0;

  /// Brings the namespace's data into the format of the library, which is loaded.
  virtual void convert(const Visit& visit, std::function<void(std::optional<StoreRefusal>)> on_done) const = 0;
};

}  // namespace queue
