// What a supervisor lets its observer see.
#pragma once

#include <functional>
#include <memory>

#include "core/class_counters.hpp"
#include "core/counters.hpp"
#include "fleet/report.hpp"

namespace queue {

struct PoolView {
  const Counters& counters;
  const ClassCounters& class_counters;
  const ByName<std::size_t>& places;  ///< each handler's index in the counters
  const std::shared_ptr<const Config>& config;
  std::function<SupervisorReport()> report;
  std::function<bool()> store_answers;
};

}  // namespace queue
