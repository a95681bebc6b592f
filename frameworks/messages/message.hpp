// What the readers of the frameworks' messages have in common.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/wall_time.hpp"

namespace queue {

/// What a reader finds without decoding the arguments. The names are any bytes.
struct MessageHead {
  std::string job_class;
  std::string other_name;  ///< under which the config may list the job too, such as that of its wrapper
  std::string queue;
  std::optional<WallTime> eta;
  std::string_view fault;  ///< empty if the message can be read
};

/// Such as "args", "0", "key".
using ArgumentPath = std::span<const std::string_view>;

}  // namespace queue
