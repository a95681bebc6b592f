// Puts a framework's shim into its worker through the environment, which reaches it behind any wrapper.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "frameworks/shim_folder.hpp"
#include "process/launch.hpp"

namespace queue {

/// The files in frameworks/shims, each as its path from there and its text. The build writes this function.
[[nodiscard]] std::vector<std::pair<std::string_view, std::string_view>> shim_files();

/// The variable by which the framework's interpreter comes to load the shim.
[[nodiscard]] std::string_view loading_variable(Framework framework);

/// Writes out the shim of the handler's framework, and names it in the environment of `launch`. Keep the folder for as
/// long as the process lives. Throws LaunchError.
[[nodiscard]] ShimFolder inject_shim(const HandlerConfig& handler, Launch& launch);

/// The variable in which `environment`, a list of NAME=value, has lost what `inject_shim` put there; or an empty text.
[[nodiscard]] std::string_view missing_injection(Framework framework, std::span<const std::string_view> environment);

}  // namespace queue
