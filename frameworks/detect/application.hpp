// What the files of an application tell of how to run its worker. None of its code is run.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace queue {

struct DetectedApplication {
  Framework framework = Framework::sidekiq;
  std::vector<std::string> command;  ///< as in HandlerConfig
  std::vector<std::string> queues;
  int concurrency = 1;
  std::string url;  ///< may use variables, and has no password
  std::string prefix;
  std::string example_class;
  std::vector<std::string> guesses;   ///< where each setting comes from
  std::vector<std::string> cautions;  ///< what must be done or checked before it works
};

/// Throws InputError if `folder` has no application of the framework.
[[nodiscard]] DetectedApplication detect_application(Framework framework, const std::string& folder,
                                                     ByName<std::string> environment);

/// Has the command change to `folder` first, for a config that is kept elsewhere.
void run_in_folder(DetectedApplication& application, const std::string& folder);

/// The text of a config file.
[[nodiscard]] std::string config_for(const DetectedApplication& application);

}  // namespace queue
