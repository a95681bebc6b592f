// Why the store did not do what it was asked, and what can be done about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "redis/link.hpp"

namespace queue {

struct StoreRefusal {
  enum class Kind : std::uint8_t {
    other,
    ours,         ///< from one of our functions, in words that stand alone
    no_function,  ///< the call did not run, and will once the library is loaded
    unmigrated,   ///< the call did not run, and will once a handshake has migrated the data
    moved,        ///< the call did not run, and will on the node in `moved_to`
    loading,
  };

  StoreFault fault = StoreFault::unreachable;
  std::string cause;
  Kind kind = Kind::other;
  std::string moved_to;
};

/// What an error reply means.
[[nodiscard]] StoreRefusal classify_error_reply(std::string_view text);

/// The error to show, for the store that `store_name` describes.
[[nodiscard]] StoreError explain_refusal(const StoreRefusal& refusal, std::string_view store_name);

}  // namespace queue
