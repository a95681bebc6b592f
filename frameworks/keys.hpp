// Where each framework keeps its jobs in Redis.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace queue {

enum class ListEnd : std::uint8_t { left, right };

/// A list of waiting jobs.
struct FrameworkList {
  std::string key;
  std::string queue;
  ListEnd oldest = ListEnd::right;
  int step = 0;        ///< Celery has a list for each step of priority, and 0 goes first
  std::string notify;  ///< Laravel's list that has one element for each job
};

/// A sorted set of jobs, by the Unix time at which they are due.
struct FrameworkSet {
  std::string key;
  std::string queue;  ///< empty if all queues share the set, and each message names its own
};

// These are for a handler with a framework.
[[nodiscard]] FrameworkList list_of(const HandlerConfig& handler, const std::string& queue, int step = 0);
[[nodiscard]] std::vector<FrameworkList> lists_of(const HandlerConfig& handler);
[[nodiscard]] std::vector<FrameworkSet> sets_of(const HandlerConfig& handler);

}  // namespace queue
