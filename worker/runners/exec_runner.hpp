// A process for one job: the payload is its stdin and its stdout the result.
#pragma once

#include "worker/runners/handler_process.hpp"
#include "worker/runners/result_room.hpp"
#include "worker/runners/update_filter.hpp"

namespace queue {

class ExecRunner : public Runner {
 public:
  /// Starts the job. If that throws LaunchError, the job and `tracked` are still the caller's.
  ExecRunner(RunnerContext& context, std::shared_ptr<const Handler> handler, TrackedProcess& tracked, Job& job);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] std::vector<const Job*> jobs() const override;
  void stop_job(const std::string& id, Stop why) override;
  void stop_all(Stop why, Duration grace) override;
  [[nodiscard]] bool is_gone() const override { return gone_; }

 private:
  void keep_output(std::string_view bytes);
  [[nodiscard]] Outcome outcome_of(const ProcessEnd& end, const std::optional<Outcome>& kill);
  void ended(const ProcessEnd& end);

  RunnerContext& context_;
  std::shared_ptr<const Handler> handler_;
  Job job_;
  Instant started_ = Clock::now();
  std::optional<PipeWriter> input_;
  std::optional<HandlerProcess> process_;
  Timer timeout_;
  ResultRoom result_room_;
  UpdateFilter updates_{context_, *handler_};
  std::string result_;
  bool is_oversized_ = false;
  std::optional<Stop> stopped_;
  bool gone_ = false;
};

}  // namespace queue
