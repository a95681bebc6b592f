// Which mount a path is on.
#pragma once

#include <string>

namespace queue {

/// Whether the absolute path, or what exists of it, is on the same mount as `/`.
[[nodiscard]] bool is_on_root_mount(std::string path);

}  // namespace queue
