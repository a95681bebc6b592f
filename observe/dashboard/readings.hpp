// What the pages read from the store, each under /api/NAME. web/api.d.ts has the answers' shapes.
#pragma once

#include <string_view>

#include "observe/dashboard/parameters.hpp"

namespace queue {

/// Each has a thread and a connection of its own, so that nothing short waits for something long.
enum class ApiTrack : std::uint8_t {
  look_up,  ///< a few calls, beside the metrics
  brief,    ///< a second or two at most; a search that is asked for `whole` has a further track
  bulk,     ///< an action on any number of jobs, or its count
};

struct ApiReading {
  std::string_view name;
  Json (*read)(Client&, const Parameters&);
  ApiTrack track = ApiTrack::look_up;
};

/// Null if there is none.
[[nodiscard]] const ApiReading* api_reading_named(std::string_view name);

}  // namespace queue
