// The trace context of a job or a run: the header `traceparent` of W3C Trace Context.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/parser/command.hpp"

namespace queue {

inline constexpr Flag traceparent_flag{"--traceparent", "T",
                                       "A W3C trace context to pass on; $TRACEPARENT if left out"};

/// Nothing for an empty text. Throws InputError, naming `what`, for one that is not well-formed.
[[nodiscard]] std::optional<std::string> parse_traceparent(std::string_view what, std::string_view text);

/// That of the flag, else $TRACEPARENT. A variable that is not well-formed is ignored, as the standard asks.
[[nodiscard]] std::optional<std::string> selected_traceparent(const Arguments& arguments);

}  // namespace queue
