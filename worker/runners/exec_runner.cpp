#include "worker/runners/exec_runner.hpp"

#include <fmt/core.h>

#include "admission/learning.hpp"
#include "core/input_limits.hpp"
#include "worker/protocol.hpp"

namespace queue {
namespace {

void add_job_environment(std::vector<std::string>& environment, const Job& job, const HandlerConfig& handler) {
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) environment.push_back(fmt::format("QUEUE_{}={}", name, value));
  };
  add("JOB_ID", job.id);
  add("ATTEMPT", std::to_string(job.attempt));
  add("MAX_ATTEMPTS", std::to_string(handler.max_attempts));
  add("NAME", job.batch->queue);
  add("HANDLER", handler.name);
  add("GROUP", job.batch->group);
  add("RUN", job.run);
  add("STEP", job.step);
  add("SCHEDULE", job.schedule);
  add("SCHEDULED_AT", job.scheduled_at);
  if (!job.traceparent.empty()) environment.push_back("TRACEPARENT=" + job.traceparent);
}

}  // namespace

ExecRunner::ExecRunner(RunnerContext& context, std::shared_ptr<const Handler> handler, TrackedProcess& tracked,
                       Job& job)
    : context_(context),
      handler_(std::move(handler)),
      timeout_(context.loop),
      result_room_(context.shared_memory, tracked) {
  PipeEnds input = pipe_to_child();
  Launch launch = handler_->launch;
  launch.descriptors = {input.theirs.get(), HandlerProcess::output, HandlerProcess::output};
  add_job_environment(launch.environment, job, handler_->config);
  launch.environment.push_back("QUEUE_PROGRESS=" + context.updates.address());
  process_.emplace(context, *handler_, tracked, std::move(launch), job.id,
                   HandlerProcess::Listener{.on_stdout = [this](std::string_view bytes) { keep_output(bytes); },
                                            .on_end = [this](const ProcessEnd& end) { ended(end); }});
  process_->stdout_pipe().hold_while([this] { return result_room_.must_wait(result_.size()); });

  job_ = std::move(job);
  context.updates.listen(job_.id, [this](JobUpdate update) { updates_.take(&job_, std::move(update)); });
  input_.emplace(context.loop, std::move(input.ours));
  input_->buffer() = std::move(job_.payload);
  input_->finish();
  if (const auto& timeout = handler_->config.timeout) {
    timeout_.after(*timeout, [this] { stop_all(Stop::timeout, kill_delay); });
  }
}

std::vector<const Job*> ExecRunner::jobs() const { return gone_ ? std::vector<const Job*>{} : std::vector{&job_}; }

void ExecRunner::stop_job(const std::string& id, Stop why) {
  if (id == job_.id) stop_all(why, kill_delay);
}

void ExecRunner::stop_all(Stop why, Duration grace) {
  // A job whose process has exited is done, and only its output is awaited.
  if (gone_ || process_->is_over_within(grace)) return;
  if (!stopped_) stopped_ = why;
  process_->end(grace);
}

void ExecRunner::keep_output(std::string_view bytes) {
  if (is_oversized_) return;
  is_oversized_ = result_.size() + bytes.size() > max_result_bytes;
  if (is_oversized_) return process_->end(kill_delay);
  result_.append(bytes);
}

Outcome ExecRunner::outcome_of(const ProcessEnd& end, const std::optional<Outcome>& kill) {
  if (is_oversized_) return with_output(outcome_of_oversized_result(), end.stderr_tail, "");
  Outcome outcome =
      stopped_ ? outcome_of_stop(*stopped_, handler_->config.timeout) : kill.value_or(outcome_of_exit(end.exit));
  if (outcome.kind == OutcomeKind::succeeded) outcome.text = std::move(result_);
  return with_output(std::move(outcome), end.stderr_tail, end.stdout_tail);
}

void ExecRunner::ended(const ProcessEnd& end) {
  gone_ = true;
  timeout_.cancel();
  context_.updates.stop_listening(job_.id);
  updates_.log_gap();
  if (end.by_shutdown) stopped_ = Stop::shutdown;
  const Duration took = elapsed(started_, Clock::now());
  // A kill for memory can come too late for a job that has just finished, and then harms nothing.
  const auto kill = !end.exit.succeeded() || end.output_outlived_it ? outcome_of_kill(end) : std::nullopt;
  {
    const auto host_state = context_.shared_memory.lock();
    HandlerState& handler_state = host_state->handlers.at(handler_->index);
    if (kill || (stopped_ && stopped_ != Stop::timeout)) {
      learn_from_cut_short(handler_state, end.tracked);
    } else {
      learn_from_exec(handler_state, end.tracked, end.kernels_peak);
      handler_state.profile.add_times(1, in_seconds(took), in_seconds(end.exit.cpu));
      handler_state.profile_changed = true;
    }
  }
  result_room_.note_whole(result_.size());
  context_.on_outcome(job_, *handler_, outcome_of(end, kill), took);
}

}  // namespace queue
