// A long-lived process that takes jobs as JSON lines or through a framework's shim, several at once.
#pragma once

#include <unordered_map>

#include "frameworks/shim_folder.hpp"
#include "worker/runners/result_room.hpp"
#include "worker/runners/update_filter.hpp"
#include "worker/runners/warm_boot.hpp"

namespace queue {

class WarmRunner : public Runner {
 public:
  /// Boots the process. If it throws LaunchError, `tracked` is still the caller's.
  WarmRunner(RunnerContext& context, std::shared_ptr<const Handler> handler, TrackedProcess& tracked);

  /// Whether the process takes jobs of this version of the handler. The executor keeps to the handler's `concurrency`.
  [[nodiscard]] bool serves(const Handler& handler) const;
  /// Whether the result of the boot is still to come. That includes a process that is failing and is not gone yet.
  [[nodiscard]] bool is_booting() const;
  /// Whether the process takes no job for now: it has one that must be alone in it, or is running empty for such a job.
  [[nodiscard]] bool is_closed() const;
  [[nodiscard]] bool has_jobs() const { return !sent_.empty(); }
  [[nodiscard]] int job_count() const { return static_cast<int>(sent_.size()); }
  /// How many more jobs the process takes before `pool.max_jobs` has it replaced.
  [[nodiscard]] std::int64_t jobs_left() const { return context_.pool.max_jobs.value_or(INT64_MAX) - taken_; }
  [[nodiscard]] const Handler& handler() const { return *handler_; }
  [[nodiscard]] TrackedProcess& tracked() const { return process_->tracked(); }

  void take(Job job, Instant now);
  /// Sends the jobs that were taken, and updates the host's state. `more_coming` keeps the process counted as busy.
  void flush(bool more_coming);
  /// For a job that must be alone in its process. The process is closed for a while, so that it runs empty. If that has
  /// failed before, it is replaced.
  void make_way();
  /// The process gets no more jobs, and exits when it has none.
  void retire();
  /// The process gets no more jobs, and the log says why. `flush` ends it once it has none.
  void replace(std::string_view reason, const std::string& detail);

  [[nodiscard]] std::vector<const Job*> jobs() const override;
  void stop_job(const std::string& id, Stop why) override;
  void stop_all(Stop why, Duration grace) override;
  [[nodiscard]] bool is_gone() const override { return gone_; }

 private:
  /// A job that has been sent and not answered.
  struct SentJob {
    Job job;
    Instant started;
    std::optional<Duration> timeout;
    std::size_t line_offset = 0;  ///< among all the bytes of job lines that the process has been sent
    std::optional<Stop> stopped;
  };

  [[nodiscard]] bool has_shim() const { return handler_->config.framework.has_value(); }
  [[nodiscard]] bool is_leaving() const { return replies_closed_ || process_->has_exited(); }
  [[nodiscard]] bool is_unread(const SentJob& sent) const { return sent.line_offset >= boot_->bytes_read(); }
  void read_reply(std::string_view line, bool whole);
  void conclude(const SentJob& sent, Outcome outcome);
  void note_quiet();
  void note_stderr();
  void retire_if_spare();
  void measure(Instant now);

  // In warm_ending.cpp.
  void end_if_done();
  [[nodiscard]] bool has_jobs_to_finish() const;
  [[nodiscard]] bool is_delivering_stop();
  void terminate();
  void break_off(Outcome fault);
  void check_timeouts();
  void send_stop(const Job& job, Stop why);
  [[nodiscard]] Outcome settle_stop(const SentJob& sent, Outcome reply);
  [[nodiscard]] static Outcome outcome_of_ending(const SentJob& sent);
  [[nodiscard]] Outcome cause_of(const ProcessEnd& end) const;
  [[nodiscard]] bool has_declined_all() const;
  [[nodiscard]] bool has_failed_to_start(const ProcessEnd& end) const;
  [[nodiscard]] Outcome outcome_for(const SentJob& sent, const ProcessEnd& end) const;
  void ended(const ProcessEnd& end);

  RunnerContext& context_;
  std::shared_ptr<const Handler> handler_;
  std::optional<ShimFolder> shim_folder_;
  std::optional<PipeWriter> requests_;
  std::optional<PipeReader> replies_;
  LineSplitter reply_lines_;
  ResultRoom result_room_;
  UpdateFilter updates_{context_, *handler_};
  std::optional<HandlerProcess> process_;
  std::optional<WarmBoot> boot_;
  std::unordered_map<std::string, SentJob> sent_;
  std::size_t stopped_jobs_ = 0;
  std::size_t stop_bytes_ = 0;  ///< of the stop lines that a shim has been sent, which follow its last job
  Instant stop_sent_at_;
  std::int64_t taken_ = 0;
  std::int64_t taken_at_flush_ = 0;
  /// The process has one job, and has had no other since the tail of its stderr was restarted.
  bool output_is_one_jobs_ = false;
  Timer timeout_;
  Timer patience_;
  Timer stop_deadline_;
  Timer making_way_;
  Timer idle_;
  Instant worked_at_ = Clock::now();
  bool has_made_way_ = false;  ///< since the process last ran empty
  Instant read_at_;

  // Since the profile was last added to.
  std::int64_t answered_ = 0;
  Duration answer_time_{};
  Duration cpu_{};
  Instant timed_at_;
  Instant measured_at_;
  std::int64_t answered_since_measured_ = 0;

  std::optional<Outcome> fault_;   ///< why the worker broke off with the process
  bool ended_on_purpose_ = false;  ///< so neither the handler nor the jobs that it still had are to blame
  bool retiring_ = false;
  bool is_quiet_ = false;
  bool was_quiet_at_once_ = false;  ///< unprompted, before its boot was proven
  bool replies_closed_ = false;
  bool gone_ = false;
};

}  // namespace queue
