// From the schedules that are due to their firings, in the messages of schedules/lua/fire.lua. Times are Unix ms.
#pragma once

#include <cstdint>

#include "schedules/definition.hpp"

namespace queue {

struct DueSchedule : WrittenTiming {
  std::string name;
  std::string basis;  ///< changes with whatever would make a plan wrong
  std::chrono::milliseconds after_ms{};
};
BOOST_DESCRIBE_STRUCT(DueSchedule, (WrittenTiming), (name, basis, after_ms))

/// The reply of `schedule_take`.
struct DueSchedules {
  std::chrono::milliseconds now_ms{};
  std::vector<DueSchedule> due;
  std::optional<std::chrono::milliseconds> wait_ms;  ///< until it is worth asking again; absent if nothing will be due
};
BOOST_DESCRIBE_STRUCT(DueSchedules, (), (now_ms, due, wait_ms))

/// `schedule_fire` takes a list of these.
struct FiringPlan {
  std::string name;
  std::string basis;
  std::optional<std::chrono::milliseconds> at_ms;  ///< the firing to make
  std::chrono::milliseconds next_ms{};
  std::chrono::milliseconds period_ms{};  ///< roughly
  std::optional<std::string> error;       ///< why its times cannot be worked out
};
BOOST_DESCRIBE_STRUCT(FiringPlan, (), (name, basis, at_ms, next_ms, period_ms, error))

enum class FiringOutcome : std::uint8_t { fired, skipped, failed };
BOOST_DESCRIBE_ENUM(FiringOutcome, fired, skipped, failed)

/// `schedule_fire` returns a list of these.
struct Firing {
  std::string name;
  std::chrono::milliseconds at_ms{};
  FiringOutcome outcome = FiringOutcome::fired;
  std::optional<std::string> id;  ///< of the job or run that it made, or that was in its way
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(Firing, (), (name, at_ms, outcome, id, error))

/// Of the firings that a schedule has missed, only the last is made.
[[nodiscard]] std::vector<FiringPlan> plan_firings(const DueSchedules& taken);

}  // namespace queue
