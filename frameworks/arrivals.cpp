#include "frameworks/arrivals.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "core/input_limits.hpp"
#include "jobs/push_batch.hpp"

namespace queue {
namespace {

/// See jobs/lua/job.lua.
struct ArrivalExtras {
  std::string job_class;
  std::optional<int> list_step;
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  std::optional<Bytes> memory;

  static constexpr std::array json_rules{JsonRule{.member = "job_class", .key = "class"}};
};
BOOST_DESCRIBE_STRUCT(ArrivalExtras, (), (job_class, list_step, cost, tokens, memory))

Routing routing_of(const HandlerConfig& handler, std::string_view message) {
  if (message.size() <= max_payload_bytes) return route_message(handler, message);
  return {.fault = fmt::format("it has {} bytes, and the limit is {} MiB", message.size(), max_payload_bytes >> 20)};
}

void count_lacking(std::vector<LackingArgument>& all, const LackingArgument& one) {
  auto same = std::ranges::find_if(all, [&one](const LackingArgument& each) {
    return each.job_class == one.job_class && each.argument == one.argument;
  });
  if (same == all.end()) same = all.insert(same, one);
  ++same->jobs;
}

}  // namespace

Arrivals::Arrivals(const HandlerConfig& handler, const std::string& queue, int step, std::vector<std::string> messages)
    : step_(step) {
  arrivals_.reserve(messages.size());
  for (std::string& message : messages) {
    Routing routing = routing_of(handler, message);
    PushOptions options = std::exchange(routing.options, {});
    options.queue = queue.empty() ? options.queue.value_or(handler.from.front()) : queue;
    options.priority = std::max<std::int64_t>(options.priority.value_or(0) - step, -max_priority);
    arrivals_.push_back({{handler.name, std::move(message), std::move(options)}, std::move(routing)});
  }
}

std::string Arrivals::extras_of(const Arrival& arrival) const {
  const PushOptions& options = arrival.job.options;
  const std::string& job_class = arrival.routing.job_class;
  if (step_ == 0 && !options.cost && !options.tokens && !options.memory) return '\t' + job_class;
  return encode_json(ArrivalExtras{job_class, step_ == 0 ? std::nullopt : std::optional(step_), options.cost,
                                   options.tokens, options.memory});
}

std::vector<std::string> Arrivals::arguments(IntakeRequest request) const {
  const auto rest = std::span(arrivals_).subspan(request.start.taken);
  if (!rest.empty() && rest.front().routing.fault) {
    const Arrival& first = rest.front();
    request.fault = "its message cannot be read: " + *first.routing.fault;
    return {encode_json(request), route_of(first.job), first.job.payload};
  }
  std::vector<std::string> arguments(1);
  const Arrival* run = nullptr;
  std::size_t count_at = 0;
  for (const Arrival& arrival : rest) {
    const auto& [job, routing] = arrival;
    if (routing.fault) break;
    if (routing.lacks) count_lacking(request.lacking, {job.handler, routing.job_class, *routing.lacks});
    if (run == nullptr || job.options != run->job.options || routing.job_class != run->routing.job_class) {
      run = &arrival;
      arguments.insert(arguments.end(), {route_of(job), extras_of(arrival), terms_text_of(job.options), ""});
      count_at = arguments.size() - 1;
    }
    arguments.push_back(job.payload);
    arguments[count_at] = std::to_string(arguments.size() - count_at - 1);
  }
  arguments.front() = encode_json(request);
  return arguments;
}

}  // namespace queue
