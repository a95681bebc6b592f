// What the pages do to the store, each as a POST to /api/NAME.
#pragma once

#include <atomic>
#include <string_view>

#include "observe/dashboard/readings.hpp"

namespace queue {

struct ActionContext {
  Client& client;
  const Config& config;
  const Parameters& asked;
  std::atomic<std::int64_t>& jobs_done;  ///< by a bulk action so far, for the page to show
};

struct ApiAction {
  std::string_view name;
  std::string_view keys;  ///< that it takes, with spaces between them
  Json (*act)(const ActionContext&);
  ApiTrack track = ApiTrack::brief;
};

/// Null if there is none.
[[nodiscard]] const ApiAction* api_action_named(std::string_view name);

}  // namespace queue
