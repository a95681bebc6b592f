// What the pages read from the store, each under /api/NAME. web/api.d.ts has the answers' shapes.
#pragma once

#include <string_view>

#include "observe/dashboard/parameters.hpp"

namespace queue {

struct ApiReading {
  std::string_view name;
  Json (*read)(Client&, const Parameters&);
  bool is_search = false;  ///< it may go through many jobs, and must not hold up the other readings
};

/// Null if there is none.
[[nodiscard]] const ApiReading* api_reading_named(std::string_view name);

}  // namespace queue
