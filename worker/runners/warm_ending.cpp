// How a WarmRunner stops jobs and ends its process, and what becomes of the jobs that are left unanswered.
#include <algorithm>

#include <fmt/core.h>

#include "admission/learning.hpp"
#include "core/log.hpp"
#include "worker/protocol.hpp"
#include "worker/runners/shim_protocol.hpp"
#include "worker/runners/warm_runner.hpp"

namespace queue {

void WarmRunner::end_if_done() {
  if (gone_ || !retiring_ || fault_ || (is_leaving() && sent_.empty())) return;
  // At the end of the file, a process that has had no job would take the lone space for a line, and a shim would shut
  // down before its jobs have unwound. And once the pipe is closed, nothing tells which jobs were left unread.
  const auto close_if_safe = [this] {
    const bool may_close = taken_ > 0 && (has_shim() ? sent_.empty() : requests_->unread() == 0);
    if (may_close) requests_->finish();
    return may_close;
  };
  if (ended_on_purpose_) {
    if (has_shim()) close_if_safe();
    return;
  }
  if (has_jobs_to_finish()) return;
  if (is_delivering_stop()) return patience_.within(5ms, [this] { end_if_done(); });
  ended_on_purpose_ = true;
  boot_->stop();
  if (!close_if_safe() || stopped_jobs_ > 0 || stop_bytes_ > 0) return terminate();
  patience_.after(kill_delay, [this] { terminate(); });
}

bool WarmRunner::has_jobs_to_finish() const {
  if (!is_quiet_ || is_leaving()) return sent_.size() > stopped_jobs_;
  // A quiet process may never read again.
  return std::ranges::any_of(sent_,
                             [this](const auto& each) { return !each.second.stopped && !is_unread(each.second); });
}

/// TERM tells a shim to look for a stop line. If it came before the shim has the job and can read that line, it would
/// pass for an interruption, and the framework would keep the job's locks.
bool WarmRunner::is_delivering_stop() {
  if (stop_bytes_ == 0 || sent_.empty() || is_leaving() || Clock::now() - stop_sent_at_ > kill_delay) return false;
  return requests_->unread() > stop_bytes_ || !requests_->buffer().empty();
}

void WarmRunner::terminate() { process_->end(stop_bytes_ > 0 ? unwinding_time : kill_delay); }

void WarmRunner::break_off(Outcome fault) {
  if (!fault_) fault_ = std::move(fault);
  retiring_ = true;
  boot_->stop();
  if (!process_->has_exited()) process_->end(kill_delay);
}

void WarmRunner::check_timeouts() {
  if (process_->has_exited()) return;
  const Instant now = Clock::now();
  for (const auto& [id, sent] : sent_) {
    if (sent.stopped || !sent.timeout) continue;
    const Duration timeout = *sent.timeout;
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
  if (has_shim()) send_stop(found->second.job, why);
  stop_deadline_.within(context_.pool.shutdown_grace, [this] {
    // With nothing else to cut short, `end_if_done` sees to it, once a stop line has been delivered.
    if (stop_bytes_ > 0 && !has_jobs_to_finish() && !fault_) return;
    ended_on_purpose_ = true;
    terminate();
  });
  retire();
  context_.on_change();
}

void WarmRunner::send_stop(const Job& job, Stop why) {
  std::string line;
  append_shim_stop(line, job, handler_->config, why);
  if (line.empty()) return;
  requests_->buffer() += line;
  requests_->flush();
  boot_->note_sent(line.size());
  stop_bytes_ += line.size();
  stop_sent_at_ = Clock::now();
}

/// For a job that a shim has answered though the job or its process was being ended.
Outcome WarmRunner::settle_stop(const SentJob& sent, Outcome reply) {
  // The other jobs then hold up nothing, and may take their time.
  if (sent.stopped && --stopped_jobs_ == 0) stop_deadline_.cancel();
  // A failure that the framework has not recorded, such as a lost child, is the doing of our TERM.
  const bool is_ours =
      has_shim() && reply.kind == OutcomeKind::failed && !reply.handled && sent.stopped != Stop::timeout;
  return is_ours ? outcome_of_ending(sent) : std::move(reply);
}

Outcome WarmRunner::outcome_of_ending(const SentJob& sent) {
  if (sent.stopped) return outcome_of_stop(*sent.stopped, sent.timeout);
  return {OutcomeKind::interrupted, "its process was ended for another job's sake"};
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
  if (!fault_ && has_declined_all()) cause.text = "wanted no more jobs before it had done one";
  cause.text.insert(0, "the handler ");
  return cause;
}

/// If the next process were started at once, it might do the same, over and over.
bool WarmRunner::has_declined_all() const {
  return was_quiet_at_once_ && !boot_->has_answered() && !context_.shutting_down &&
         std::ranges::all_of(sent_, [this](const auto& each) { return is_unread(each.second); });
}

/// A process that is shed for memory, or that exits after idling for a while, shows no fault of its handler.
bool WarmRunner::has_failed_to_start(const ProcessEnd& end) const {
  if (has_declined_all()) return true;
  if (boot_->bytes_read() > 0 || end.by_shutdown) return false;
  if (const auto kill = outcome_of_kill(end)) return kill->kind == OutcomeKind::failed;
  return !ended_on_purpose_ && (!boot_->is_proven() || !sent_.empty());
}

Outcome WarmRunner::outcome_for(const SentJob& sent, const ProcessEnd& end) const {
  if (is_unread(sent)) return {OutcomeKind::unstarted, "its process ended before reading it"};
  Outcome outcome;
  if (!sent.stopped && end.by_shutdown) {
    outcome = outcome_of_stop(Stop::shutdown);
  } else if (sent.stopped || ended_on_purpose_) {
    outcome = outcome_of_ending(sent);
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
  stop_deadline_.cancel();
  shim_folder_.reset();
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
