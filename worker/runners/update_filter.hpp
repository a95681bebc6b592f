// Takes the updates of one process's jobs: writes their log lines, of a flood only a part, and passes on their
// progress.
#pragma once

#include "worker/runners/output_allowance.hpp"
#include "worker/runners/runner.hpp"

namespace queue {

class UpdateFilter {
 public:
  UpdateFilter(RunnerContext& context, const Handler& handler) : context_(context), handler_(handler) {}

  /// `job` is null if the process has no such job. A timer or a thread may well speak just after a job's reply.
  void take(const Job* job, JobUpdate update);
  void allow_for_a_job() { allowance_.add_for_a_job(); }
  /// Says how many lines have been left out, if any.
  void log_gap();

 private:
  void log_line(const Job* job, std::string_view text);

  RunnerContext& context_;
  const Handler& handler_;
  OutputAllowance allowance_;
  std::int64_t left_out_ = 0;
  bool has_warned_ = false;
};

}  // namespace queue
