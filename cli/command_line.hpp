// From the words that were typed to a command's run, or to its help.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace queue {

/// `words` are those after the program's name. Throws InputError for bad usage.
[[nodiscard]] ExitStatus run_command_line(const std::vector<Command>& commands, std::vector<std::string> words);

}  // namespace queue
