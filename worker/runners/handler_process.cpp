#include "worker/runners/handler_process.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "admission/oom_kills.hpp"
#include "core/log.hpp"
#include "probe/probe.hpp"
#include "probe/process_memory.hpp"
#include "process/signal.hpp"
#include "process/tree.hpp"

namespace queue {
namespace {

constexpr std::size_t longest_log_line = 2048;
constexpr std::size_t max_held_lines = 100;
/// After an exit. A daemon that a job has left behind may hold its pipes open for ever.
constexpr Duration longest_output_wait = 2s;
/// Slurm, and systemd by default, send TERM to every process, and the worker's own may come a moment after a handler's.
constexpr Duration term_spread = 100ms;

/// Shells and several runtimes tell of a signal by their status.
bool is_by_term(const Exit& exit) { return exit.signal == SIGTERM || exit.status == 128 + SIGTERM; }

}  // namespace

HandlerProcess::HandlerProcess(RunnerContext& context, const Handler& handler, TrackedProcess& tracked, Launch launch,
                               std::string job, Listener listener)
    : context_(context),
      handler_(handler),
      tracked_(tracked),
      job_(std::move(job)),
      lineage_(fmt::format("{}{}/", context.lineage, tracked.serial)),
      listener_(std::move(listener)),
      stdout_lines_(longest_log_line, [this](std::string_view line, bool) { log_line(line); }),
      stderr_lines_(longest_log_line, [this](std::string_view line, bool) { log_line(line); }),
      timer_(context.loop) {
  if (job_.empty()) boot_words_.emplace();
  PipeEnds out = pipe_from_child();
  PipeEnds err = pipe_from_child();
  launch.descriptors.at(STDOUT_FILENO) = out.theirs.get();
  launch.descriptors.at(STDERR_FILENO) = err.theirs.get();
  launch.environment.push_back(fmt::format("{}={}", lineage_variable, lineage_));
  pid_ = context.children.start(launch, [this](const Exit& exit) { exited(exit); });
  if (listener_.on_stdout) {
    stdout_.emplace(context.loop, std::move(out.ours), listener_.on_stdout, nullptr);
  } else {
    stdout_.emplace(context.loop, std::move(out.ours), std::bind_front(&LineSplitter::feed, &stdout_lines_),
                    [this](std::size_t bytes) { log_gap(stdout_lines_, bytes); });
  }
  const auto on_stderr = [this](std::string_view bytes) {
    stderr_lines_.feed(bytes);
    if (listener_.on_stderr) listener_.on_stderr();
  };
  stderr_.emplace(context.loop, std::move(err.ours), on_stderr,
                  [this](std::size_t bytes) { log_gap(stderr_lines_, bytes); });
  const auto host_state = context.shared_memory.lock();
  tracked.pid = pid_;
}

void HandlerProcess::log_line(std::string_view line) {
  if (boot_words_) boot_words_->add(line);
  if (held_lines_) {
    if (held_lines_->size() == max_held_lines) held_lines_->erase(held_lines_->begin());
    held_lines_->emplace_back(line);
  } else if (job_.empty()) {
    log::info("handler output", {{"handler", handler_.config.name}, {"text", line}});
  } else {
    log::info("handler output", {{"job", job_}, {"handler", handler_.config.name}, {"text", line}});
  }
}

void HandlerProcess::log_gap(LineSplitter& lines, std::size_t bytes) {
  lines.finish();
  log_line(fmt::format("[a flood of output: {} left out]", format_size({static_cast<std::int64_t>(bytes)})));
}

void HandlerProcess::release_log() {
  boot_words_.reset();
  const auto lines = std::exchange(held_lines_, std::nullopt).value_or(std::vector<std::string>{});
  for (const std::string& line : lines) log_line(line);
}

/// An orphan becomes this worker's child. It counts as this process's descendant unless its lineage names another.
bool HandlerProcess::signal_family(int signal) {
  const auto family = [this] {
    auto roots = context_.children.adopted();
    std::erase_if(roots, [this](int pid) {
      const std::string lineage = lineage_of(pid);
      return !lineage.empty() && lineage != lineage_;
    });
    if (!exit_) roots.push_back(pid_);
    return roots;
  };
  return signal_trees(family, signal);
}

void HandlerProcess::end(Duration grace) {
  const Instant at = Clock::now() + grace;
  if (!kill_at_ && grace > 0s) signal_family(SIGTERM);
  kill_at_ = std::min(kill_at_.value_or(at), at);
  if (exit_) return;
  timer_.within(grace, [this] {
    signal_family(SIGKILL);
    signal_group(pid_, SIGKILL);
  });
}

bool HandlerProcess::is_over_within(Duration span) const {
  return exit_ && !kill_at_ && exited_at_ + longest_output_wait <= Clock::now() + span;
}

void HandlerProcess::exited(const Exit& exit) {
  exit_ = exit;
  exited_at_ = Clock::now();
  timer_.cancel();
  await_output();
}

/// Output may still be on its way through another process, as after `exec > >(tee log)`.
void HandlerProcess::await_output() {
  const Instant now = Clock::now();
  const bool is_open = stdout_->has_writer() || stderr_->has_writer();
  output_outlived_it_ = output_outlived_it_ || is_open;
  if (tracked_.kill_reason != KillReason::none) kill_at_ = now;
  if (kill_at_) return await_family();
  if (is_open && now - exited_at_ < longest_output_wait) {
    return timer_.after(std::clamp<Duration>(elapsed(exited_at_, now) / 4, 1ms, 10ms), [this] { await_output(); });
  }
  signal_group(pid_, SIGKILL);
  if (is_by_term(exit_.value_or(Exit{})) && !context_.shutting_down)
    return timer_.after(term_spread, [this] { await_family(); });
  await_family();
}

/// A shell dies of TERM at once, but the program below it is owed the rest of its time, and holds the job's limits.
void HandlerProcess::await_family() {
  if (kill_at_ && signal_family(Clock::now() >= *kill_at_ ? SIGKILL : 0)) {
    return timer_.after(10ms, [this] { await_family(); });
  }
  stdout_->drain();
  stderr_->drain();
  stdout_lines_.finish();
  stderr_lines_.finish();
  ProcessEnd end{.exit = exit_.value_or(Exit{}),
                 .exited_at = exited_at_,
                 .stdout_tail = stdout_->tail(),
                 .stderr_tail = stderr_->tail(),
                 .output_outlived_it = output_outlived_it_,
                 .was_ended = kill_at_.has_value()};
  end.by_shutdown = context_.shutting_down && !kill_at_ && is_by_term(end.exit);
  untrack(end);
  listener_.on_end(end);
}

void HandlerProcess::untrack(ProcessEnd& end) {
  // The kernel counts the worker's own peak as the start of its child's.
  const bool is_own_peak = end.exit.peak_resident > own_peak_resident();
  std::optional<std::int64_t> oom_kills;
  if (!end.exit.succeeded() && !kill_at_) {
    const std::string counter = context_.shared_memory.lock()->oom_counter.data();
    oom_kills = oom_kills_in(counter);
  }
  const Instant now = Clock::now();
  const auto host_state = context_.shared_memory.lock();
  if (is_own_peak) end.kernels_peak = end.exit.peak_resident - tracked_.mapped;
  if (oom_kills > host_state->oom_kills_explained && tracked_.kill_reason == KillReason::none) {
    const Death death{end.exit.signal == SIGKILL || end.exit.status == 128 + SIGKILL, oom_kills.value_or(0)};
    tracked_.peak = std::max(tracked_.peak, end.kernels_peak);
    if (const KillReason cause = decide_cause_of_death(*host_state, tracked_, death, now); cause != KillReason::none) {
      host_state->note_kill(tracked_, cause);
      ++host_state->oom_kills_explained;
    }
  }
  if (tracked_.busy()) host_state->last_job_end = now;
  end.tracked = tracked_;
  host_state->untrack(tracked_);
}

}  // namespace queue
