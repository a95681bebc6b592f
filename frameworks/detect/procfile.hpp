// The workers that an application's Procfile starts.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frameworks/detect/application.hpp"
#include "frameworks/detect/project.hpp"

namespace queue {

struct WorkerLine {
  std::string name;
  std::string line;
  std::vector<std::string> words;  ///< without their quotes
};

/// Each line has options of its own, so one handler stands for one line.
struct ProcfileWorkers {
  WorkerLine chosen;  ///< has no words if there is none
  std::vector<WorkerLine> others;
};

/// Of the lines that have a word with each of these endings, chooses `worker` or else the first. The project gets the
/// variables that it sets, and the application a caution for the others.
[[nodiscard]] ProcfileWorkers choose_worker(Project& project, std::initializer_list<std::string_view> endings,
                                            DetectedApplication& application);

/// The values that the line gives to an option, as in `-q a`, `-qa`, `--queue a` and `--queue=a`.
[[nodiscard]] std::vector<std::string> option_values(const WorkerLine& worker,
                                                     std::initializer_list<std::string_view> names);

/// The same, split at commas.
[[nodiscard]] std::vector<std::string> option_items(const WorkerLine& worker,
                                                    std::initializer_list<std::string_view> names);

/// The NAME of `$NAME` or `${NAME}`; empty for any other word.
[[nodiscard]] std::string_view shell_variable(std::string_view word);

/// Takes the line for the command, without the variables that may be secret. False if no safe line is left.
bool adopt_command(const WorkerLine& worker, DetectedApplication& application);

}  // namespace queue
