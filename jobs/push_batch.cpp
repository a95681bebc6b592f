#include "jobs/push_batch.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "core/text.hpp"
#include "jobs/job_view.hpp"

namespace queue {
namespace {

// Roughly the time that Redis takes for each. Making a lane takes far longer, but the store sees to that itself.
constexpr std::size_t job_us = 2;
constexpr std::size_t run_us = 1;
constexpr std::size_t delay_us = 12;
constexpr std::size_t unique_key_us = 10;
constexpr std::size_t deadline_us = 5;
constexpr std::size_t order_key_us = 20;
constexpr std::size_t debounce_key_us = 70;
constexpr std::size_t lane_us = 7;
constexpr std::size_t lane_set_us = 15;
constexpr std::size_t max_batch_us = 4000;
constexpr std::size_t max_batch_bytes = std::size_t{1} << 20;
/// ROUTE, EXTRAS, TERMS and COUNT, which come before a run's payloads.
constexpr std::size_t run_header_size = 4;

/// What a push puts in a job's extras; see jobs/lua/job.lua.
struct PushedExtras {
  std::optional<std::int64_t> cost;
  std::optional<std::int64_t> tokens;
  std::optional<Bytes> memory;
  std::optional<std::string> unique;
  std::optional<std::chrono::milliseconds> unique_for;
  std::optional<std::string> traceparent;

  bool operator==(const PushedExtras&) const = default;
};
BOOST_DESCRIBE_STRUCT(PushedExtras, (), (cost, tokens, memory, unique, unique_for, traceparent))

/// What the store must do for a job besides putting it in its lane; see jobs/lua/terms.lua.
struct PushTerms {
  std::optional<std::chrono::milliseconds> delay;
  std::optional<std::string> unique;
  bool await = false;
  std::optional<std::chrono::milliseconds> at;
  std::optional<std::chrono::milliseconds> expires_in;
  std::optional<std::chrono::milliseconds> expires_at;
  std::optional<std::string> debounce;
  std::optional<std::chrono::milliseconds> max_delay;
  std::optional<std::string> order;

  bool operator==(const PushTerms&) const = default;
};
BOOST_DESCRIBE_STRUCT(PushTerms, (), (delay, unique, await, at, expires_in, expires_at, debounce, max_delay, order))

PushTerms terms_of(const PushOptions& options) {
  return {options.delay,      options.unique,   options.awaited,   options.at,   options.expires_in,
          options.expires_at, options.debounce, options.max_delay, options.order};
}

std::size_t work_us_of(const PushOptions& options) {
  return job_us + (options.delay || options.at ? delay_us : 0) + (options.unique ? unique_key_us : 0) +
         (options.expires_in || options.expires_at ? deadline_us : 0) + (options.order ? order_key_us : 0) +
         (options.debounce ? debounce_key_us : 0);
}

template <class Fields>
std::string json_unless_empty(const Fields& fields) {
  return fields == Fields{} ? "" : encode_json(fields);
}

char class_of(const std::optional<std::int64_t>& figure) {
  if (!figure) return 'h';
  return *figure == 0 ? '0' : '+';
}

std::string class_of(const std::optional<Bytes>& memory) {
  return memory ? std::to_string(std::bit_width(static_cast<std::uint64_t>(std::max(*memory, 16_MiB).count - 1))) : "";
}

// These two make a route's name, as Job.route_for in jobs/lua/job.lua does.

std::string lane_set_of(const NewJob& job) {
  const PushOptions& options = job.options;
  return options.queue.value_or("default") + '\t' + job.handler + (options.concurrency_group ? "\t\1\t\t" : "\t\t\t") +
         class_of(options.cost) + class_of(options.tokens) + class_of(options.memory);
}

std::string route_in(const std::string& lane_set, const PushOptions& options) {
  return lane_set + '\t' + options.group.value_or("") + '\t' + (options.limit ? std::to_string(*options.limit) : "") +
         '\t' + std::to_string(options.priority.value_or(0)) +
         (options.concurrency_group ? '\t' + *options.concurrency_group : "");
}

}  // namespace

std::string route_of(const NewJob& job) { return route_in(lane_set_of(job), job.options); }

std::string terms_text_of(const PushOptions& options) { return json_unless_empty(terms_of(options)); }

void PushBatch::begin_run(NewJob job) {
  run_ = std::move(job);
  const PushOptions& options = run_.options;
  std::string lane_set = lane_set_of(run_);
  const std::string& route = arguments_.emplace_back(route_in(lane_set, options));
  work_us_ += run_us;
  if (counted_.insert(route).second)
    work_us_ += lane_us + (counted_.insert(std::move(lane_set)).second ? lane_set_us : 0);
  arguments_.push_back(json_unless_empty(PushedExtras{options.cost, options.tokens, options.memory, options.unique,
                                                      options.unique_for, options.traceparent}));
  arguments_.push_back(terms_text_of(options));
  count_at_ = arguments_.size();
  arguments_.emplace_back();
}

void PushBatch::add(NewJob job) {
  auto payload = std::exchange(job.payload, {});
  if (arguments_.empty() || job.handler != run_.handler || job.options != run_.options) begin_run(std::move(job));
  bytes_ += payload.size();
  work_us_ += work_us_of(run_.options);
  arguments_.push_back(std::move(payload));
  arguments_[count_at_] = std::to_string(arguments_.size() - count_at_ - 1);
}

bool PushBatch::full() const { return work_us_ >= max_batch_us || bytes_ >= max_batch_bytes; }

Pushed PushBatch::push(Client& client) {
  if (arguments_.empty()) return {};
  // The store takes a sole run whole, so what may be a huge payload needs no copy.
  const bool is_one_run = count_at_ < run_header_size;
  const auto reply = client.call_once_replicated("push_batch", is_one_run ? std::exchange(arguments_, {}) : arguments_);
  Pushed pushed{.refusal = reply.at(1)};
  for (std::size_t at = 0; at < reply[0].size(); at += job_id_bytes) {
    pushed.ids.push_back(reply[0].substr(at, job_id_bytes));
  }
  pushed.duplicates.resize(pushed.ids.size());
  // The library of 0.1.0, which takes pushes during an upgrade, names none.
  for (const auto place : split(reply.size() > 2 ? std::string_view(reply[2]) : "", ' ')) {
    if (!place.empty()) pushed.duplicates.at(std::stoul(std::string(place))) = true;
  }
  drop_runs(pushed.refusal.empty() ? pushed.ids.size() : SIZE_MAX);
  return pushed;
}

void PushBatch::drop_runs(std::size_t jobs) {
  std::size_t end = 0;
  while (jobs > 0 && end < arguments_.size()) {
    const std::size_t count = std::stoul(arguments_.at(end + run_header_size - 1));
    jobs -= count;
    end += run_header_size + count;
  }
  if (end == arguments_.size()) {
    *this = {};
    return;
  }
  arguments_.erase(arguments_.begin(), arguments_.begin() + static_cast<std::ptrdiff_t>(end));
  count_at_ -= end;
}

}  // namespace queue
