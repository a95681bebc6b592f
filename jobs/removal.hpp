// Removing a tenant: all that the store has of one group.
#pragma once

#include <cstdint>
#include <string>

#include "jobs/selection.hpp"

namespace queue {

struct Removal {
  std::int64_t jobs = 0;
  std::int64_t runs = 0;
  std::int64_t schedules = 0;
  std::int64_t configured_schedules = 0;  ///< these stay, and go on pushing to the group
  std::int64_t stopping = 0;              ///< cancelled jobs, each in the store until its process is gone
  bool keeps_coming = false;              ///< new jobs or runs came for as long as it went on
  bool is_provider = false;               ///< other jobs count against the group, so its limits, rates and pause stay
};

/// Can be run again to finish what was cut short. It waits some seconds for the processes of running jobs to end.
Removal remove_group(Client& client, const std::string& group, const BulkOptions& options = {});

}  // namespace queue
