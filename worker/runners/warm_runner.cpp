#include "worker/runners/warm_runner.hpp"

#include <fcntl.h>

#include <algorithm>

#include <fmt/core.h>

#include "admission/idle_processes.hpp"
#include "admission/learning.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "probe/cpu_time.hpp"
#include "probe/process_memory.hpp"
#include "process/tree.hpp"
#include "worker/protocol.hpp"
#include "worker/runners/own_sizes.hpp"
#include "worker/runners/warm_protocol.hpp"

namespace queue {

WarmRunner::WarmRunner(RunnerContext& context, std::shared_ptr<const Handler> handler, TrackedProcess& tracked)
    : context_(context),
      handler_(std::move(handler)),
      reply_lines_(max_reply_bytes, [this](std::string_view line, bool whole) { read_reply(line, whole); }),
      result_room_(context.shared_memory, tracked),
      timeout_(context.loop),
      patience_(context.loop),
      making_way_(context.loop),
      idle_(context.loop) {
  PipeEnds requests = pipe_to_child();
  PipeEnds replies = pipe_from_child();
  const OwnedFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  Launch launch = handler_->launch;
  launch.descriptors = {nothing.get(), HandlerProcess::output, HandlerProcess::output, requests.theirs.get(),
                        replies.theirs.get()};
  launch.environment.push_back("QUEUE_HANDLER=" + handler_->config.name);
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
    append_request(requests_->buffer(), job, handler_->config);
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
  sent_.emplace(std::move(id), SentJob{std::move(job), now, boot_->bytes_sent()});
  boot_->note_sent(requests_->buffer().size() - bytes_before);
  output_is_one_jobs_ = false;
  process_->stdout_pipe().allow_for_a_job();
  process_->stderr_pipe().allow_for_a_job();
  updates_.allow_for_a_job();
  if (const auto& timeout = handler_->config.timeout; timeout && !timeout_.pending()) {
    timeout_.after(*timeout, [this] { check_timeouts(); });
  }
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
    reply = parse_reply(line);
  } catch (const InputError& error) {
    return refuse(fmt::format(" ({}): {}", error.what(), excerpt(line, 200)));
  }
  const auto found = sent_.find(reply.id);
  if (reply.update) return updates_.take(found != sent_.end() ? &found->second.job : nullptr, *std::move(reply.update));
  if (found == sent_.end()) return refuse(fmt::format(" (it has no job {})", excerpt(reply.id)));
  // A job that has been stopped keeps that outcome, and holds its limits until the process is gone.
  if (found->second.stopped) return;
  const auto answered = sent_.extract(found);
  const Duration took = elapsed(answered.mapped().started, read_at_);
  output_is_one_jobs_ = false;
  boot_->note_answer();
  worked_at_ = read_at_;
  ++answered_;
  answer_time_ += took;
  if (!process_->has_exited() && read_at_ - measured_at_ > (context_.pool.worker_memory ? 2ms : 250ms))
    measure(read_at_);
  context_.on_outcome(answered.mapped().job, *handler_, std::move(reply.outcome), took);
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
    learn_from_answer(host_state->handlers.at(handler_->index), tracked(), sent_.empty());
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

void WarmRunner::end_if_done() {
  if (gone_ || !retiring_ || ended_on_purpose_ || fault_ || sent_.size() > stopped_jobs_) return;
  if (is_leaving() && sent_.empty()) return;
  ended_on_purpose_ = true;
  boot_->stop();
  // At the end of the file, a process that has had no job would take the lone space for a line. And once the pipe is
  // closed, nothing tells which jobs were left unread.
  const bool may_close = taken_ > 0 && requests_->unread() == 0;
  if (may_close) requests_->finish();
  if (!may_close || stopped_jobs_ > 0) return process_->end(kill_delay);
  patience_.after(kill_delay, [this] { process_->end(kill_delay); });
}

void WarmRunner::break_off(Outcome fault) {
  if (!fault_) fault_ = std::move(fault);
  retiring_ = true;
  boot_->stop();
  if (!process_->has_exited()) process_->end(kill_delay);
}

std::vector<const Job*> WarmRunner::jobs() const {
  std::vector<const Job*> all;
  all.reserve(sent_.size());
  for (const auto& [id, sent] : sent_) all.push_back(&sent.job);
  return all;
}

void WarmRunner::check_timeouts() {
  if (process_->has_exited()) return;
  const Instant now = Clock::now();
  const Duration timeout = handler_->config.timeout.value_or(0s);
  for (const auto& [id, sent] : sent_) {
    if (sent.stopped) continue;
    const Duration left = timeout - elapsed(sent.started, now);
    if (left > 0s) {
      timeout_.within(left, [this] { check_timeouts(); });
    } else if (boot_->bytes_read() == 0) {
      return break_off({OutcomeKind::failed,
                        fmt::format("did not read its first job within the timeout of {}", format_duration(timeout))});
    } else {
      stop_job(id, Stop::timeout);
    }
  }
}

void WarmRunner::stop_job(const std::string& id, Stop why) {
  const auto found = sent_.find(id);
  if (found == sent_.end() || found->second.stopped) return;
  found->second.stopped = why;
  ++stopped_jobs_;
  patience_.within(context_.pool.shutdown_grace, [this] {
    ended_on_purpose_ = true;
    process_->end(kill_delay);
  });
  retire();
  context_.on_change();
}

void WarmRunner::stop_all(Stop why, Duration grace) {
  if (gone_) return;
  for (auto& [id, sent] : sent_) sent.stopped = sent.stopped.value_or(why);
  stopped_jobs_ = sent_.size();
  retiring_ = ended_on_purpose_ = true;
  boot_->stop();
  process_->end(grace);
}

Outcome WarmRunner::cause_of(const ProcessEnd& end) const {
  if (auto kill = outcome_of_kill(end)) return *std::move(kill);
  Outcome cause = fault_.value_or(Outcome{OutcomeKind::failed, end.exit.describe()});
  cause.text.insert(0, "the handler ");
  return cause;
}

/// A process that is shed for memory, or that exits after idling for a while, shows no fault of its handler.
bool WarmRunner::has_failed_to_start(const ProcessEnd& end) const {
  if (boot_->bytes_read() > 0 || end.by_shutdown) return false;
  if (const auto kill = outcome_of_kill(end)) return kill->kind == OutcomeKind::failed;
  return !ended_on_purpose_ && (!boot_->is_proven() || !sent_.empty());
}

Outcome WarmRunner::outcome_for(const SentJob& sent, const ProcessEnd& end) const {
  if (is_unread(sent)) return {OutcomeKind::unstarted, "its process ended before reading it"};
  Outcome outcome;
  if (sent.stopped || end.by_shutdown) {
    outcome = outcome_of_stop(sent.stopped.value_or(Stop::shutdown), handler_->config);
  } else if (ended_on_purpose_) {
    outcome = {OutcomeKind::interrupted, "its process was ended for another job's sake"};
  } else {
    outcome = cause_of(end);
    // With several jobs there is no telling whose fault it was, until each has had a process to itself.
    if (outcome.kind != OutcomeKind::interrupted && sent_.size() > 1)
      return {.kind = OutcomeKind::interrupted, .text = std::move(outcome.text), .solo = true};
  }
  if (!output_is_one_jobs_) return outcome;
  // Many runtimes buffer stdout, so after an earlier job its end may be that job's, whenever it arrived.
  return with_output(std::move(outcome), end.stderr_tail, taken_ == 1 ? std::string_view(end.stdout_tail) : "");
}

void WarmRunner::ended(const ProcessEnd& end) {
  retiring_ = true;
  replies_->drain();
  reply_lines_.finish();
  updates_.log_gap();
  gone_ = true;
  boot_->stop();
  timeout_.cancel();
  idle_.cancel();
  patience_.cancel();
  learn_from_cut_short(context_.shared_memory.lock()->handlers.at(handler_->index), end.tracked);

  if (has_failed_to_start(end)) {
    boot_->note_failure(cause_of(end).text, end);
  } else {
    process_->release_log();
    if (sent_.empty() && !ended_on_purpose_)
      log::info("idle warm handler ended", {{"handler", handler_->config.name}, {"reason", cause_of(end).text}});
    const bool has_crashed = !ended_on_purpose_ && !fault_ && end.tracked.kill_reason == KillReason::none;
    if (has_crashed && !sent_.empty()) boot_->note_crash(end.exited_at);
  }
  const Instant now = Clock::now();
  for (const auto& [id, sent] : sent_)
    context_.on_outcome(sent.job, *handler_, outcome_for(sent, end), elapsed(sent.started, now));
  sent_.clear();
  if (!boot_->has_answered()) context_.on_boot_end();
  context_.on_change();
}

}  // namespace queue
