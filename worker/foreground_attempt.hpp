// One attempt at a job in this process, with a worker's own runners and without a pool or a store.
#pragma once

#include <functional>
#include <string>

#include "config/config.hpp"
#include "jobs/job.hpp"

namespace queue {

struct AttemptEnd {
  Outcome outcome;  ///< `unstarted` if the handler could not start, with the cause
  Duration took{};
};

/// Returns once the handler's processes are gone. INT and TERM end them, as a shutdown would.
[[nodiscard]] AttemptEnd attempt_in_foreground(const Config& config, const HandlerConfig& handler, Job job,
                                               std::function<void(const Job&, std::string)> on_progress);

}  // namespace queue
