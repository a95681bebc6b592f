// Composes a worker's claims from its free slots and what its host admits, and takes in the answers.
#pragma once

#include "jobs/claim.hpp"
#include "worker/claim_policy.hpp"
#include "worker/claim_room.hpp"
#include "worker/executor.hpp"
#include "worker/handler_roster.hpp"

namespace queue {

class Claimer {
 public:
  /// `look_again` is called when a claim may bring something that the last one could not, as when a boot ends.
  Claimer(EventLoop& loop, Executor& executor, const SharedMemory& shared_memory, const Setup& setup,
          Action look_again);

  /// Call this each time that the executor has taken a setup.
  void configure();

  /// Whether a claim could bring the worker anything.
  [[nodiscard]] bool can_take_jobs() const;
  [[nodiscard]] bool has_free_slot() const;
  /// Jobs taken ahead had to be given back, so the worker claims only for free slots until a claim brings more.
  void stop_taking_ahead() { ahead_.reset(); }

  /// A job that was claimed could not be started.
  void note_refused(const Job& job) { room_.note_refused(job); }

  [[nodiscard]] ClaimRequest request();

  struct Result {
    bool again = false;  ///< another claim at once may bring something
    Claimed claimed;
  };
  [[nodiscard]] Result take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs);

 private:
  [[nodiscard]] const Handler* handler_named(std::string_view name) const;
  [[nodiscard]] std::optional<int> throughput_of(const Handler& handler) const;
  [[nodiscard]] bool has_slot_for(const Handler& handler) const;
  [[nodiscard]] bool waits_for_boot(const Handler& handler) const;
  [[nodiscard]] const Handler* bound_handler() const;
  /// Here and in `offer`, `admission` is that of a job of the handler in a new process.
  [[nodiscard]] bool may_offer(const Handler& handler, const HostState& host_state, const Admitter& admitter,
                               Admission admission, Instant now);
  [[nodiscard]] bool fits_beside_own_boots(const Handler& handler, const HostState& host_state,
                                           const Admitter& admitter) const;
  [[nodiscard]] Offer offer(const Handler& handler, const HostState& host_state, const Admitter& admitter,
                            Admission admission);
  [[nodiscard]] bool keep_room(const ClaimAnswer& answer, const std::vector<Job>& jobs);
  [[nodiscard]] bool is_worth_offering(const Handler& handler, Admission usual, const HostState& host_state,
                                       const Admitter& admitter) const;
  [[nodiscard]] bool can_start(const Handler& handler, Candidate candidate, const HostState& host_state,
                               const Admitter& admitter) const;
  void boot(const std::string& name);
  [[nodiscard]] bool may_shut_out_others(const Batch& batch);
  void add_offers(ClaimRequest& claim);
  [[nodiscard]] bool has_slots_to_fill(const Handler& taken, int count) const;

  Executor& executor_;
  const SharedMemory& shared_memory_;
  const Setup& setup_;
  Action look_again_;
  QueueOrder queues_;
  HandlerRoster roster_;
  Streak streak_;
  EmptySearch empty_search_;
  ClaimRoom room_{shared_memory_};
  Timer boot_wait_;  ///< while it is pending, the worker keeps its free slots for the process that boots
  Timer next_look_;
  std::int64_t offset_ = 0;
  SlotKinds left_out_under_limit_;  ///< by the last claim that took jobs which hold a limit
  /// Slots whose jobs are so quick that the worker claims for them while they are full.
  std::optional<SlotKind> ahead_;

  /// What the claim that is under way was based on.
  struct Asked {
    std::uint64_t wake_sequence = 0;
    bool peeked = false;
    bool is_ahead = false;    ///< it is also for slots that are full
    bool stayed = false;      ///< the worker has a slot for its streak's handler, and takes no other
    bool makes_room = false;  ///< the worker is letting its jobs run out; see must_make_room
    bool is_cramped = false;  ///< `pool.worker_memory` keeps some handler from this worker
    bool could_start_any = false;
    bool measured = false;  ///< see ClaimRoom
    /// A handler was left out whose jobs another worker, or a new one, may be able to start.
    bool left_some_to_others = false;
    std::uint64_t last_serial = 0;
    SlotKinds left_out;
    std::optional<ReservedJob> reserved;
    std::optional<Instant> reserved_since;
  } asked_;
};

}  // namespace queue
