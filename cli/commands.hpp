// Every command. Each is defined in the file of its name, and listed in main.cpp.
#pragma once

#include "cli/command.hpp"

namespace queue {

[[nodiscard]] Command init_command();
[[nodiscard]] Command check_command();
[[nodiscard]] Command work_command();
[[nodiscard]] Command probe_command();
[[nodiscard]] Command sizing_calc_command();

}  // namespace queue
