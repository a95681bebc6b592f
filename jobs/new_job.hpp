// A job that is about to be pushed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/typed_json.hpp"

namespace queue {

struct PushOptions {
  std::optional<std::string> queue;
  std::optional<std::string> group;
  std::optional<std::string> concurrency_group;
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  std::optional<Bytes> memory;
  std::optional<std::int64_t> priority;
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::string> unique;
  std::optional<std::chrono::milliseconds> unique_for;
  std::optional<std::chrono::milliseconds> at;          ///< Unix time
  std::optional<std::chrono::milliseconds> expires_in;  ///< from the push
  std::optional<std::chrono::milliseconds> expires_at;  ///< Unix time
  std::optional<std::string> debounce;
  std::optional<std::chrono::milliseconds> max_delay;
  std::optional<std::string> order;
  std::optional<std::string> traceparent;
  bool awaited = false;  ///< the store keeps the job's outcome for `job_answer`, whatever the retention

  bool operator==(const PushOptions&) const = default;
  static constexpr std::array json_rules{JsonRule{.member = "awaited", .key = "await", .absent_if_empty = true}};
};
BOOST_DESCRIBE_STRUCT(PushOptions, (),
                      (queue, group, concurrency_group, limit, cost, tokens, memory, priority, unique, delay,
                       unique_for, at, expires_in, expires_at, debounce, max_delay, order, traceparent, awaited))

struct NewJob {
  std::string handler;
  std::string payload;
  PushOptions options;
};

}  // namespace queue
