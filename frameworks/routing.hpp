// What the config makes of one message of a framework.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "jobs/new_job.hpp"

namespace queue {

struct Routing {
  std::string job_class;  ///< a valid name, or empty with a `fault`
  /// What the class's entry gives. `at` is a Celery task's eta. `queue` is set if a Sidekiq message names a valid one.
  PushOptions options;
  std::optional<std::string> lacks;  ///< an argument of the group's template that the job does not have
  std::optional<std::string> fault;  ///< why the message cannot be read; it quotes nothing of it
};

/// For a handler with a framework. Takes any bytes, and neither throws nor evaluates them.
[[nodiscard]] Routing route_message(const HandlerConfig& handler, std::string_view message);

/// For a message that is pushed, and not moved from a list: fills in what the push leaves out from its class's entry,
/// so that the same limits hold. Any other job is left as it is.
void add_class_options(const Config& config, NewJob& job);

}  // namespace queue
