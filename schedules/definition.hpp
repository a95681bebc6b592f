// What a schedule does and when, as the store keeps it. Its payload is kept apart.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "core/typed_json.hpp"

namespace queue {

/// `cron` or `every_ms`.
struct WrittenTiming {
  std::optional<std::string> cron;
  std::optional<std::string> timezone;
  std::optional<std::chrono::milliseconds> every_ms;
};
BOOST_DESCRIBE_STRUCT(WrittenTiming, (), (cron, timezone, every_ms))

struct ScheduleDefinition : WrittenTiming {
  std::optional<std::string> handler;  ///< or a workflow
  std::optional<std::string> workflow;
  bool overlap = false;
  std::vector<std::string> options;  ///< OPTION VALUE pairs, as queue_push takes them
};
BOOST_DESCRIBE_STRUCT(ScheduleDefinition, (WrittenTiming), (handler, workflow, overlap, options))

[[nodiscard]] ScheduleDefinition definition_of(const ScheduleConfig& schedule);

/// For a framework's message: adds the options of its class's entry that the schedule does not give itself.
void add_class_options(const Config& config, ScheduleDefinition& definition, std::string payload);

/// For people: "30 2 * * * (Europe/Berlin)" or "every 15m".
[[nodiscard]] std::string timing_text(const WrittenTiming& timing);

}  // namespace queue
