#include "worker/runners/warm_runner.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/core.h>

#include "admission/idle_processes.hpp"
#include "admission/learning.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "frameworks/injection.hpp"
#include "probe/cpu_time.hpp"
#include "probe/process_memory.hpp"
#include "process/tree.hpp"
#include "worker/runners/own_sizes.hpp"
#include "worker/runners/shim_protocol.hpp"

namespace queue {

WarmRunner::WarmRunner(RunnerContext& context, std::shared_ptr<const Handler> handler, TrackedProcess& tracked)
    : context_(context),
      handler_(std::move(handler)),
      reply_lines_(max_reply_bytes, [this](std::string_view line, bool whole) { read_reply(line, whole); }),
      result_room_(context.shared_memory, tracked),
      timeout_(context.loop),
      patience_(context.loop),
      stop_deadline_(context.loop),
      making_way_(context.loop),
      idle_(context.loop) {
  PipeEnds requests = pipe_to_child();
  PipeEnds replies = pipe_from_child();
  const OwnedFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  Launch launch = handler_->launch;
  launch.descriptors = {nothing.get(), HandlerProcess::output, HandlerProcess::output, requests.theirs.get(),
                        replies.theirs.get()};
  launch.environment.push_back("QUEUE_HANDLER=" + handler_->config.name);
  if (has_shim()) shim_folder_.emplace(inject_shim(handler_->config, launch));
  process_.emplace(context, *handler_, tracked, std::move(launch), "",
                   HandlerProcess::Listener{.on_stderr = [this] { note_stderr(); },
                                            .on_end = [this](const ProcessEnd& end) { ended(end); }});
  requests_.emplace(context.loop, std::move(requests.ours));
  boot_.emplace(context, *handler_, *process_, *requests_, [this](std::string fault) {
    break_off({OutcomeKind::failed, std::move(fault)});
  });
  replies_.emplace(
      context.loop, std::move(replies.ours),
      [this](std::string_view bytes) {
        read_at_ = Clock::now();
        reply_lines_.feed(bytes);
      },
      [this] {
        // Usually the process is exiting, and its exit status says more.
        replies_closed_ = true;
        if (gone_ || ended_on_purpose_) return;
        patience_.within(1s, [this] {
          if (!process_->has_exited()) break_off({OutcomeKind::failed, "closed descriptor 4"});
        });
      });
  replies_->hold_while([this] { return result_room_.must_wait(reply_lines_.pending()); });
  retire_if_spare();
  log::debug("warm handler started", {{"handler", handler_->config.name}, {"pid", process_->pid()}});
}

bool WarmRunner::serves(const Handler& handler) const {
  return handler_.get() == &handler && boot_->is_ready() && !retiring_ && !is_leaving();
}

bool WarmRunner::is_booting() const {
  if (gone_ || ended_on_purpose_ || boot_->is_proven()) return false;
  return !boot_->is_ready() || (boot_->bytes_read() == 0 && (is_leaving() || fault_));
}

bool WarmRunner::is_closed() const {
  return has_jobs() && (making_way_.pending() || sent_.begin()->second.job.solo != Solo::no);
}

void WarmRunner::make_way() {
  constexpr Duration shortest_wait = 500ms;
  if (std::exchange(has_made_way_, true)) return replace("busy", "a job must run alone, and its other jobs go on");
  const Duration boot = context_.shared_memory.lock()->handlers.at(handler_->index).health.last_boot;
  making_way_.after(std::max(shortest_wait, boot), [this] { context_.on_reopened(); });
}

void WarmRunner::take(Job job, Instant now) {
  if (!has_jobs() && std::exchange(has_made_way_, false)) making_way_.cancel();
  const std::size_t bytes_before = requests_->buffer().size();
  try {
    has_shim() ? append_shim_request(requests_->buffer(), job)
               : append_request(requests_->buffer(), job, handler_->config);
  } catch (const InputError& error) {
    return context_.on_outcome(job, *handler_,
                               {.kind = OutcomeKind::dead,
                                .text = "a warm handler's payload must be JSON",
                                .unlogged = fmt::format(": {}", error.what())},
                               {});
  }
  job.payload = {};
  job.payload.shrink_to_fit();
  std::string id = job.id;
  const auto timeout = timeout_of(job, handler_->config);
  sent_.emplace(std::move(id), SentJob{std::move(job), now, timeout, boot_->bytes_sent()});
  boot_->note_sent(requests_->buffer().size() - bytes_before);
  output_is_one_jobs_ = false;
  process_->stdout_pipe().allow_for_a_job();
  process_->stderr_pipe().allow_for_a_job();
  updates_.allow_for_a_job();
  if (timeout) timeout_.within(*timeout, [this] { check_timeouts(); });
  if (taken_++ == 0) cpu_ = cpu_time_of(process_->pid()).value_or(cpu_);
  if (jobs_left() <= 0) retiring_ = true;
}

void WarmRunner::read_reply(std::string_view line, bool whole) {
  if (fault_ || gone_) return;
  result_room_.note_whole(line.size());
  if (!whole) {
    return break_off(
        {OutcomeKind::dead, fmt::format("wrote a reply of over {} MiB, and the limit of a result is {} MiB",
                                        max_reply_bytes >> 20, max_result_bytes >> 20)});
  }
  if (trimmed(line).empty()) return;
  const auto refuse = [this](std::string detail) {
    // The line may hold a payload or a result, so only a job that can have written it may see it.
    break_off({.kind = OutcomeKind::failed,
               .text = "wrote a bad reply",
               .unlogged = output_is_one_jobs_ ? std::move(detail) : ""});
  };
  WarmReply reply;
  try {
    reply = has_shim() ? parse_shim_reply(line) : parse_reply(line);
  } catch (const InputError& error) {
    return refuse(fmt::format(" ({}): {}", error.what(), excerpt(line, 200)));
  }
  if (reply.quiet) note_quiet();
  if (reply.id.empty()) return;
  const auto found = sent_.find(reply.id);
  if (reply.update) return updates_.take(found != sent_.end() ? &found->second.job : nullptr, *std::move(reply.update));
  if (found == sent_.end()) return refuse(fmt::format(" (it has no job {})", excerpt(reply.id)));
  // A job that has been stopped keeps that outcome, and holds its limits until the process is gone. But a framework has
  // recorded what it replies, and we must agree with it.
  if (found->second.stopped && !has_shim()) return;
  conclude(sent_.extract(found).mapped(), std::move(reply.outcome));
}

void WarmRunner::conclude(const SentJob& sent, Outcome outcome) {
  const Duration took = elapsed(sent.started, read_at_);
  output_is_one_jobs_ = false;
  if (sent.stopped || ended_on_purpose_) outcome = settle_stop(sent, std::move(outcome));
  if (outcome.kind != OutcomeKind::unstarted) {
    boot_->note_answer();
    worked_at_ = read_at_;
    ++answered_;
    ++answered_since_measured_;
    answer_time_ += took;
    if (!process_->has_exited() && read_at_ - measured_at_ > (context_.pool.worker_memory ? 2ms : 250ms))
      measure(read_at_);
  }
  context_.on_outcome(sent.job, *handler_, std::move(outcome), took);
}

void WarmRunner::note_quiet() {
  if (ended_on_purpose_ || std::exchange(is_quiet_, true)) return;
  was_quiet_at_once_ = !boot_->is_proven() && stop_bytes_ == 0;
  boot_->note_quiet();
  replace("quiet", "its framework wants no more jobs");
  context_.on_change();
}

/// What a process writes before it has read its job, such as a line after its last reply, is not that job's.
void WarmRunner::note_stderr() {
  if (output_is_one_jobs_ && taken_ > 1 && is_unread(sent_.begin()->second)) process_->stderr_pipe().clear_tail();
}

/// Measures between jobs, so that a process that has outgrown `pool.worker_memory` gets no further job.
void WarmRunner::measure(Instant now) {
  measured_at_ = now;
  const auto measured = memory_of(with_descendants({process_->pid()}));
  if (!measured) return;
  const ProcessMemory& memory = *measured;
  {
    const auto host_state = context_.shared_memory.lock();
    note_use(tracked(), memory.held, memory.mapped, now);
    learn_from_answer(host_state->handlers.at(handler_->index), tracked(), std::exchange(answered_since_measured_, 0),
                      static_cast<int>(sent_.size()));
  }
  if (const auto& limit = context_.pool.worker_memory; limit && memory.held > *limit) {
    replace("worker_memory", fmt::format("it holds {}, past {}", format_size(memory.held), format_size(*limit)));
  }
}

void WarmRunner::replace(std::string_view reason, const std::string& detail) {
  if (std::exchange(retiring_, true)) return;
  log::info("replacing a warm handler", {{"handler", handler_->config.name}, {"reason", reason}, {"detail", detail}});
}

void WarmRunner::flush(bool more_coming) {
  if (gone_) return;
  if (sent_.size() == 1 && !fault_ && !std::exchange(output_is_one_jobs_, true)) {
    process_->stderr_pipe().restart_tail();
    if (taken_ == 1) process_->stdout_pipe().restart_tail();
  }
  requests_->flush();
  const Instant now = Clock::now();
  const int count = std::max(static_cast<int>(sent_.size()), more_coming && serves(*handler_) ? 1 : 0);
  const bool times_are_due = answered_ > 0 && (count == 0 || now - timed_at_ > 5ms);
  const Duration cpu = times_are_due ? cpu_time_of(process_->pid()).value_or(cpu_) : cpu_;
  {
    const auto host_state = context_.shared_memory.lock();
    tracked().jobs = count;
    tracked().alone = tracked().alone && count > 0;
    if (tracked().size) recount_sizes(tracked(), jobs());
    if (std::exchange(taken_at_flush_, taken_) != taken_) tracked().note_start(count, now);
    retiring_ = retiring_ || tracked().kill_reason != KillReason::none;
    if (host_state->has_outgrown_host(tracked())) {
      replace("memory", fmt::format("it has grown to {}, and memory is short", format_size(tracked().used)));
    }
    tracked().is_leaving = retiring_;
    if (times_are_due) {
      HandlerState& handler_state = host_state->handlers.at(handler_->index);
      const auto each = [&](Duration total) {
        return std::max(0.0, in_seconds(total)) / static_cast<double>(answered_);
      };
      handler_state.profile.add_times(answered_, each(answer_time_), each(cpu - cpu_));
      handler_state.profile_changed = true;
    }
  }
  if (times_are_due) {
    answered_ = 0;
    answer_time_ = {};
    cpu_ = cpu;
    timed_at_ = now;
  }
  end_if_done();
}

void WarmRunner::retire() {
  retiring_ = true;
  end_if_done();
}

/// Each worker may come to have a process of each warm handler, and a quiet pool needs only one.
void WarmRunner::retire_if_spare() {
  const Duration grace = std::max<Duration>(context_.pool.idle_grace, 1s);
  const Instant now = Clock::now();
  if (has_jobs() || !boot_->is_ready()) worked_at_ = now;
  const Duration left = grace - elapsed(worked_at_, now);
  idle_.after(left > 0s ? left : grace, [this] { retire_if_spare(); });
  if (left > 0s || retiring_ || !boot_->is_proven()) return;
  {
    const auto host_state = context_.shared_memory.lock();
    if (!is_spare_process(*host_state, tracked())) return;
    tracked().is_leaving = true;
  }
  log::debug("ending a spare warm handler", {{"handler", handler_->config.name}, {"reason", "idle"}});
  retire();
}

std::vector<const Job*> WarmRunner::jobs() const {
  std::vector<const Job*> all;
  all.reserve(sent_.size());
  for (const auto& [id, sent] : sent_) all.push_back(&sent.job);
  return all;
}

}  // namespace queue
