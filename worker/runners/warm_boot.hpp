// Finds out when a warm process can take jobs, and whether it works at all.
//
//   booting --reads the space, outlives any probation--> ready --answers a job, or lasts a second--> proven
//
// The process is sent one space, which is the harmless start of its first line, and is ready once the pipe is empty.
#pragma once

#include "worker/runners/handler_process.hpp"

namespace queue {

class WarmBoot {
 public:
  /// `on_fault` gets the reason why the process must be ended.
  WarmBoot(RunnerContext& context, const Handler& handler, HandlerProcess& process, PipeWriter& requests,
           std::function<void(std::string)> on_fault);

  [[nodiscard]] bool is_ready() const { return phase_ != Phase::booting; }
  [[nodiscard]] bool is_proven() const { return phase_ == Phase::proven; }
  [[nodiscard]] bool has_answered() const { return has_answered_; }
  /// How many bytes of job lines the process has been sent, and has read.
  [[nodiscard]] std::size_t bytes_sent() const { return bytes_sent_; }
  [[nodiscard]] std::size_t bytes_read() const;

  void note_sent(std::size_t bytes);
  void note_answer();
  /// Only a shim says so, which shows that it was loaded.
  void note_quiet() { needs_advice_ = false; }
  /// The process has exited by itself, having read jobs.
  void note_crash(Instant at) const;
  /// The process has ended without reading a job, so the handler is failing.
  void note_failure(const std::string& cause, const ProcessEnd& end) const;
  /// The process is on its way out.
  void stop() { timer_.cancel(); }

 private:
  enum class Phase : std::uint8_t { booting, ready, proven };

  void await_read();
  void become_ready(Instant now);
  void await_proof();
  void prove();

  RunnerContext& context_;
  const Handler& handler_;
  HandlerProcess& process_;
  PipeWriter& requests_;
  std::function<void(std::string)> on_fault_;
  Phase phase_ = Phase::booting;
  bool is_trial_;
  Duration probation_;
  Instant started_ = Clock::now();
  std::optional<Instant> read_space_at_;
  Instant ready_at_;
  Instant first_sent_at_;
  std::size_t bytes_sent_ = 0;
  bool has_answered_ = false;
  bool needs_advice_ = true;  ///< if it never reads, nothing else tells why
  Timer timer_;
};

}  // namespace queue
