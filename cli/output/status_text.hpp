// The fleet's status for people.
#pragma once

#include <string>
#include <vector>

#include "jobs/status.hpp"
#include "jobs/waiting_jobs.hpp"

namespace queue {

/// Of `waiting`, it names the jobs that their own size holds back.
[[nodiscard]] std::string status_text(const FleetStatus& status, const std::vector<WaitingJobs>& waiting);

}  // namespace queue
