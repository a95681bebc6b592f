#include "jobs/job.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <stdexcept>

#include "core/typed_json.hpp"
#include "core/wall_time.hpp"
#include "jobs/claim.hpp"

namespace queue {
namespace {

/// Clamps a time of the store's clock, so that a damaged entry cannot overflow the conversion.
Duration store_time_of(std::chrono::milliseconds time) {
  return std::clamp(time, 0ms, std::chrono::floor<std::chrono::milliseconds>(Duration::max()));
}

}  // namespace

Job job_from_entry(std::string entry, std::shared_ptr<const Batch> batch) {
  Job job;
  job.id.reserve(stamp_length + batch->tag.size());
  job.id.append(entry, 0, stamp_length).append(batch->tag);
  job.batch = std::move(batch);
  std::int64_t due_us = 0;
  std::from_chars(entry.data(), entry.data() + stamp_length, due_us, 16);
  const std::size_t newline = entry.find('\n', stamp_length);
  if (newline == std::string::npos) throw std::runtime_error("the store gave a job without a payload");
  if (entry[stamp_length] == '\t') {
    job.job_class = entry.substr(stamp_length + 1, newline - stamp_length - 1);
  } else if (newline > stamp_length) {
    auto extras = decode_json<JobExtras>(std::string_view(entry).substr(stamp_length, newline - stamp_length));
    job.attempt = std::clamp(extras.attempts.value_or(0), 0, INT_MAX - 1) + 1;
    if (extras.due) due_us = store_time_of(*extras.due).count();
    job.put_offs = extras.laters.value_or(0);
    if (extras.put_off_at) job.put_off_for = job.batch->store_time - store_time_of(*extras.put_off_at);
    job.solo = extras.solo.value_or(Solo::no);
    job.memory = std::max(extras.memory, extras.reached);
    job.memory_is_seen = extras.reached > extras.memory;
    job.declares_memory = extras.memory.has_value();
    job.payload_follows = extras.blob.has_value();
    job.run = std::move(extras.run).value_or("");
    job.step = std::move(extras.step).value_or("");
    job.schedule = std::move(extras.schedule).value_or("");
    if (extras.scheduled_at) job.scheduled_at = format_time(WallTime(store_time_of(*extras.scheduled_at) / 1ms * 1ms));
    job.traceparent = std::move(extras.traceparent).value_or("");
    job.job_class = std::move(extras.job_class).value_or("");
    job.is_discard = extras.discard;
    job.is_item = extras.item.has_value();
    if (extras.shared) job.state_name = job.run + ':' + std::to_string(*extras.shared);
  }
  job.waited = job.batch->store_time - Duration(due_us);
  job.payload = std::move(entry.erase(0, newline + 1));
  return job;
}

}  // namespace queue
