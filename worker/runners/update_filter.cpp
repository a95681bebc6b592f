#include "worker/runners/update_filter.hpp"

#include <utility>

#include <fmt/core.h>

#include "core/log.hpp"
#include "core/text.hpp"

namespace queue {

void UpdateFilter::take(const Job* job, JobUpdate update) {
  if (update.log) log_line(job, utf8_prefix(*update.log, max_job_log_bytes));
  if (!update.progress || job == nullptr) return;
  if (update.progress->size() <= max_progress_bytes) return context_.on_progress(*job, *std::move(update.progress));
  if (std::exchange(has_warned_, true)) return;
  log::warn("progress is too large, and is ignored", {{"job", job->id},
                                                      {"handler", handler_.config.name},
                                                      {"bytes", update.progress->size()},
                                                      {"limit", max_progress_bytes}});
}

void UpdateFilter::log_line(const Job* job, std::string_view text) {
  if (allowance_.take(text.empty() ? "\n" : text, Clock::now()).empty()) {
    ++left_out_;
    return;
  }
  log_gap();
  const log::Field handler{"handler", handler_.config.name};
  if (job == nullptr) {
    log::info("handler output", {handler, {"text", text}});
  } else if (job->batch->group.empty()) {
    log::info("job log", {{"job", job->id}, handler, {"text", text}});
  } else {
    log::info("job log", {{"job", job->id}, handler, {"group", job->batch->group}, {"text", text}});
  }
}

void UpdateFilter::log_gap() {
  if (left_out_ == 0) return;
  const std::string text =
      fmt::format("[a flood of output: {} left out]", counted(std::exchange(left_out_, 0), "log line"));
  log::info("handler output", {{"handler", handler_.config.name}, {"text", text}});
}

}  // namespace queue
