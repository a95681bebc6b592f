// The push options of a schedule, from flags or from a config. They are whatever `queue push` takes, less a few.
#pragma once

#include <string>
#include <vector>

#include "cli/parser/command.hpp"
#include "config/setting.hpp"

namespace queue {

[[nodiscard]] std::vector<Flag> schedule_option_flags();

/// As OPTION VALUE pairs. Throws InputError.
[[nodiscard]] std::vector<std::string> schedule_options_from_flags(const Arguments& arguments, bool is_workflow);

/// A ConfigCheck of each schedule's timing and push options.
void check_schedules(const Config& config, const Setting& top);

}  // namespace queue
