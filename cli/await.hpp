// Waiting for something in the store to end, as --wait does.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "store/client.hpp"

namespace queue {

enum class Awaited : std::uint8_t { ended, timed_out, interrupted };

/// Asks `has_ended` at first and whenever the topic speaks, through any outage of the store, until it says yes, the
/// time is up or INT or TERM comes. From then on the client no longer repeats its calls.
[[nodiscard]] Awaited await_end(Client& client, std::string_view topic, std::optional<Duration> timeout,
                                const std::function<bool()>& has_ended);

}  // namespace queue
