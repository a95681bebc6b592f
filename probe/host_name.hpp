// What this host calls itself.
#pragma once

#include <string>

namespace queue {

/// One line of UTF-8.
[[nodiscard]] std::string host_name();

}  // namespace queue
