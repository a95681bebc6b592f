// A worker of the simulation: the real WorkerMachine and SessionMachine, with models of Executor and Claimer.
#pragma once

#include <array>

#include "admission/shared_memory.hpp"
#include "tests/unit/supervisor/sim_store.hpp"
#include "worker/worker_machine.hpp"

namespace queue::sim {

inline constexpr Duration lease = 2s;

inline constexpr std::array<std::string_view, 3> handlers{"exec", "other", "warm"};

[[nodiscard]] inline int concurrency_of(std::string_view handler) {
  return static_cast<int>(std::ranges::find(handlers, handler) - handlers.begin()) + 1;
}

[[nodiscard]] inline SlotKind kind_of(std::string_view handler) {
  return slot_kind(static_cast<std::size_t>(concurrency_of(handler)), concurrency_of(handler));
}

class Worker;

/// A job that a handler is at work on.
struct Attempt {
  std::string job;
  Worker* worker = nullptr;
  int leases_ended = 0;  ///< of its supervisor, at the start
  bool is_taken = false;
};

/// What all pools share.
struct Fleet {
  explicit Fleet(unsigned seed) : world(seed) {}

  World world;
  Store store{world};
  std::map<int, Attempt> attempts;  ///< by serial number
  int last_attempt = 0;
  bool all_jobs_end = false;  ///< even those that are planned to run on
};

/// What a supervisor and its workers share.
struct PoolShare {
  std::string supervisor;
  PoolStatus status;
  Instant cut_until;
};

class Worker final : WorkerMachine::Actions, SessionMachine::Actions {
 public:
  struct Listener {
    std::function<void(const WorkerMessage&)> on_message;
    std::function<void(bool died, bool had_jobs)> on_exit;
  };

  Worker(Fleet& fleet, const PoolShare& pool, int number, Listener listener);

  void obey(const Order& order);
  void terminate();
  void orphan();
  void exit(bool died);
  /// Lets the jobs that were planned to run on succeed.
  void finish_jobs();

  [[nodiscard]] bool is_alive() const { return is_alive_; }
  [[nodiscard]] std::optional<int> free_slots(const std::string& handler) const override;

 private:
  void handle(const Step& event);
  [[nodiscard]] Step on_error();
  [[nodiscard]] std::vector<int> own_attempts() const;
  void check_start(const std::string& job);
  void end_after(Duration delay, int attempt, const Outcome& outcome);

  void send(const WorkerMessage& message) override { listener_.on_message(message); }
  [[nodiscard]] int running() const override { return running_; }
  [[nodiscard]] std::vector<std::string> running_ids() const override;
  [[nodiscard]] bool is_booting() const override { return false; }
  [[nodiscard]] bool has_processes() const override { return running_ > 0; }
  [[nodiscard]] SlotKinds full_slots() const override;
  [[nodiscard]] bool start(Job& job, Instant now) override;
  void flush(bool) override {}
  void stop_job(const std::string& id, Stop why) override;
  void stop_all(Stop why, Duration grace) override;
  void stop_limited(Duration grace) override;
  void expect_shutdown() override {}
  void retire_all() override {}

  [[nodiscard]] bool can_take_jobs() const override { return has_free_slot() || ahead_; }
  [[nodiscard]] bool has_free_slot() const override { return full_slots().size() < handlers.size(); }
  void stop_taking_ahead() override { ahead_.reset(); }
  [[nodiscard]] ClaimRequest compose_claim() override;
  [[nodiscard]] Claimer::Result take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) override;

  void exchange(ExchangeRequest request, std::span<const JobOutcome> ended) override;
  void recover(const RecoverRequest& request, std::vector<std::string> held) override;
  [[nodiscard]] Duration retry_pause(int) override { return 25ms + world_.up_to(500ms); }
  [[nodiscard]] Instant lease_renewed_at() const override { return pool_.status.lease_ends.load() - lease; }
  void write_log(log::Level, std::string_view, log::Fields) override {}

  Fleet& fleet_;
  World& world_;
  const PoolShare& pool_;
  int number_;
  Listener listener_;
  Connection connection_{world_, pool_.cut_until};
  Alarm alarm_{world_, [this] { handle([] {}); }};
  SessionMachine session_{*this};
  WorkerMachine machine_{*this, session_};
  bool is_alive_ = true;
  std::string policy_;
  int running_ = 0;
  std::optional<SlotKind> ahead_;
  EmptySearch empty_search_;

  struct Asked {
    std::uint64_t wake_sequence = 0;
    bool peeked = false;
    SlotKinds left_out;
  } asked_;
};

}  // namespace queue::sim
