// The three passes from a parsed file to a Config. They report what they find, and go on.
#pragma once

#include "config/config.hpp"
#include "config/setting.hpp"

namespace queue {

/// Each key by itself. A bad value leaves the default, and a bad step keeps its place in the list.
[[nodiscard]] Config read_keys(const Setting& top);

/// Keys that are missing, contradict each other or name what does not exist.
void check_consistency(const Config& config, const Setting& top);

/// The part of `check_consistency` for `framework` and the keys that go with it.
void check_frameworks(const Config& config, const Setting& top);

/// Warns of handlers and steps that could never start, and of keys that do nothing. For a config without errors.
void warn_of_dead_ends(const Config& config, const Setting& top);

}  // namespace queue
