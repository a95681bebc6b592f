#include "worker/claimer.hpp"

#include <algorithm>
#include <climits>
#include <tuple>

#include "admission/boot_load.hpp"
#include "admission/worker_room.hpp"

namespace queue {
namespace {

/// A worker waits this long for its boot before it goes on with other handlers, so that a quick boot does not cost the
/// job its turn, or leave it behind a long job of another handler.
constexpr Duration quick_boot = 500ms;
/// Nothing tells a worker that makes room for a job when it may stop, so it asks this often.
constexpr Duration between_looks = 250ms;
/// About as long as another claim holds the room for its payloads.
constexpr Duration after_being_outbid = 10ms;

/// Whether only what the handler declares keeps its jobs out, which is no bar to a job that declares its own size.
bool is_by_declared_size(Admission admission) {
  return admission == Admission::too_large || admission == Admission::crowded_out;
}

}  // namespace

Claimer::Claimer(EventLoop& loop, Executor& executor, const SharedMemory& shared_memory, const Setup& setup,
                 Action look_again)
    : executor_(executor),
      shared_memory_(shared_memory),
      setup_(setup),
      look_again_([this, look_again = std::move(look_again)] {
        empty_search_.forget();
        look_again();
      }),
      queues_(setup.queues),
      boot_wait_(loop),
      next_look_(loop) {
  executor.on_boot_end([this] {
    boot_wait_.cancel();
    // Not from within the runner, which looking again may destroy.
    next_look_.after(0s, look_again_);
  });
  executor.on_reopened([this] { next_look_.after(0s, look_again_); });
}

void Claimer::configure() {
  roster_.configure(executor_.handlers(), *shared_memory_.lock());
  empty_search_.forget();
  // What the claim under way finds says nothing about the new config.
  asked_.left_some_to_others = true;
}

const Handler* Claimer::handler_named(std::string_view name) const {
  const auto found = executor_.handlers().find(name);
  return found != executor_.handlers().end() ? found->second.get() : nullptr;
}

std::optional<int> Claimer::throughput_of(const Handler& handler) const {
  return handler.config.throughput ? handler.config.throughput : setup_.config->pool.throughput;
}

bool Claimer::has_slot_for(const Handler& handler) const {
  return ahead_ == slot_kind(handler) || executor_.free_slots(handler) > 0;
}

/// A process that is ready and has its own slots takes nothing from the one that boots.
bool Claimer::waits_for_boot(const Handler& handler) const {
  return boot_wait_.pending() && (slot_kind(handler) == shared_slot || executor_.ready_process(handler) == nullptr);
}

bool Claimer::has_free_slot() const {
  const auto& concurrent = executor_.concurrent_handlers();
  const bool uses_shared_slot = concurrent.size() < executor_.handlers().size() || executor_.running() == 0;
  if (uses_shared_slot && !boot_wait_.pending() && executor_.running_in(shared_slot) == 0) return true;
  return std::ranges::any_of(concurrent, [this](const Handler* handler) {
    return executor_.free_slots(*handler) > 0 && !waits_for_boot(*handler);
  });
}

bool Claimer::can_take_jobs() const { return ahead_ || has_free_slot(); }

/// The one handler that this claim may take from, if there is one.
const Handler* Claimer::bound_handler() const {
  const Handler* last = handler_named(streak_.handler());
  return last != nullptr && streak_.continues(throughput_of(*last)) && has_slot_for(*last) ? last : nullptr;
}

/// Under `pool.worker_memory`, a job beside a boot would have the booted process evicted before its first job.
bool Claimer::fits_beside_own_boots(const Handler& handler, const HostState& host_state,
                                    const Admitter& admitter) const {
  if (!host_state.worker_memory || !executor_.is_booting()) return true;
  Bytes needed = admitter.expected(handler.index);
  for (const TrackedProcess& tracked : host_state.processes()) {
    if (tracked.worker == executor_.worker() && tracked.booting) needed += admitter.expected(tracked.handler);
  }
  return needed <= *host_state.worker_memory;
}

/// `usual` is the admission of a job that has no size of its own.
bool Claimer::is_worth_offering(const Handler& handler, Admission usual, const HostState& host_state,
                                const Admitter& admitter) const {
  if (usual == Admission::fits || (!asked_.measured && !is_by_declared_size(usual))) return is_in_reach(usual);
  const Admission sized = admitter.admit({.handler = handler.index, .urgent = true, .size = no_size});
  const bool is_reserved = host_state.reservation && host_state.reservation->handler == handler.index;
  return is_in_reach(sized) || (is_reserved && sized == Admission::no_cpu);
}

/// Whether this worker could start such a job now, whatever room is kept for another.
bool Claimer::can_start(const Handler& handler, Candidate candidate, const HostState& host_state,
                        const Admitter& admitter) const {
  const WarmRunner* process = executor_.ready_process(handler);
  candidate.process = process != nullptr ? &process->tracked() : nullptr;
  candidate.urgent = true;
  return executor_.free_slots(handler) > 0 && !asked_.makes_room &&
         fits_in_worker(host_state, executor_.worker(), handler.index) && admitter.admit(candidate) == Admission::fits;
}

bool Claimer::may_offer(const Handler& handler, const HostState& host_state, const Admitter& admitter,
                        Admission admission, Instant now) {
  if (!is_worth_offering(handler, admission, host_state, admitter)) return false;
  const auto leave_to_others = [this] {
    asked_.left_some_to_others = true;
    return false;
  };
  if (waits_for_boot(handler) || !fits_beside_own_boots(handler, host_state, admitter)) return leave_to_others();
  if (executor_.ready_process(handler) != nullptr) return true;
  if (!host_state.may_launch(handler.index, now))
    return host_state.has_ready_process(handler.index) ? leave_to_others() : false;
  if (executor_.is_booting(handler)) return leave_to_others();
  if (admitter.boot_slots(handler.index) == 0) return true;
  if (boots_that_fit(host_state, handler.index, now) == 0) return leave_to_others();
  // The handler's next job waits for a boot on another worker. Offered, it would make the host keep room for a second
  // process, or end this worker's streak, both for nothing.
  const Handler* bound = bound_handler();
  if (admission != Admission::fits || !fits_in_worker(host_state, executor_.worker(), handler.index) ||
      (bound != nullptr && bound != &handler)) {
    return leave_to_others();
  }
  if (host_state.has_ready_process(handler.index)) asked_.left_some_to_others = true;
  return true;
}

Offer Claimer::offer(const Handler& handler, const HostState& host_state, const Admitter& admitter,
                     Admission admission) {
  const HandlerConfig& config = handler.config;
  const int free_slots = executor_.free_slots(handler);
  const WarmRunner* process = executor_.ready_process(handler);
  const HandlerState& handler_state = host_state.handlers.at(handler.index);
  // What the process will not take, or a boot or a trial not need, would only be given back.
  const bool needs_one = config.mode == HandlerMode::warm || handler_state.health.is_failing();
  const std::int64_t max_take = process != nullptr ? process->jobs_left() : needs_one ? 1 : INT_MAX;
  const int wish = decide_take({free_slots, config.concurrency, streak_.left(config.name, throughput_of(handler)),
                                handler_state.profile.duration()});
  const int take = static_cast<int>(std::max<std::int64_t>(1, std::min<std::int64_t>(wish, max_take)));
  const int slots = std::min(take, free_slots);
  Candidate candidate{.handler = handler.index, .process = process != nullptr ? &process->tracked() : nullptr};
  const bool is_cramped = !fits_in_worker(host_state, executor_.worker(), handler.index);
  const bool has_place = !is_cramped && has_slot_for(handler);
  if (process != nullptr) admission = admitter.admit(candidate);
  const bool fits = has_place && !asked_.makes_room && admission == Admission::fits;
  // A process that runs several jobs at once may lack the memory for all its free slots.
  const int fitting = fits ? admitter.jobs_that_fit(candidate, slots) : 0;
  candidate.urgent = true;
  const bool fits_if_urgent =
      fits || (has_place && host_state.reservation && admitter.admit(candidate) == Admission::fits);
  asked_.is_cramped = asked_.is_cramped || is_cramped;
  const bool fits_if_sized = asked_.measured && fitting < slots &&
                             can_start(handler, {.handler = handler.index, .size = no_size}, host_state, admitter);
  asked_.could_start_any = asked_.could_start_any || fits || fits_if_sized;

  return {.slots = std::min(fitting, slots),
          .take = fits && fitting >= slots ? take : fitting,
          .urgent = fits_if_urgent ? admitter.jobs_that_fit(candidate, slots) : 0,
          .booting = process == nullptr ? std::optional(admitter.boot_slots(handler.index)) : std::nullopt,
          .sized = fits_if_sized ? std::optional(slots) : std::nullopt,
          .sized_only = is_by_declared_size(admission)};
}

void Claimer::add_offers(ClaimRequest& claim) {
  const auto host_state = shared_memory_.lock();
  const Instant now = Clock::now();
  const Admitter admitter(*host_state, now);
  const auto& reserved = host_state->reservation;
  asked_.makes_room = must_make_room(*host_state, executor_.worker(), now);
  asked_.measured = room_.is_measuring(*host_state);
  const auto decide = [&](const Handler& handler) -> std::optional<Offer> {
    // The reserved job's handler is offered even without a slot, so that the store can say whether the job still waits.
    const bool is_reserved = reserved && reserved->handler == handler.index;
    if (!is_reserved && !has_slot_for(handler)) return std::nullopt;
    const Admission admission = admitter.admit({.handler = handler.index});
    if (!may_offer(handler, *host_state, admitter, admission, now)) return std::nullopt;
    Offer offered = offer(handler, *host_state, admitter, admission);
    if (!is_reserved) return offered;
    ReservedJob& job = claim.reserved.emplace(reserved_job_of(*reserved, handler.config.name));
    job.fits = asked_.measured && can_start(handler, candidate_of(*reserved), *host_state, admitter);
    if (job.fits && job.memory) offered.sized = offered.sized.value_or(std::max(offered.slots, 1));
    return offered;
  };
  roster_.offer_all(claim, *host_state, decide);
  room_.add_to(claim, *host_state, admitter);
  asked_.reserved = claim.reserved;
  if (reserved) asked_.reserved_since = reserved->since;
  asked_.last_serial = host_state->last_serial;
  claim.host_idle = admitter.busy() == 0;
}

ClaimRequest Claimer::request() {
  const Handler* bound = bound_handler();
  SlotKinds left_out = executor_.full_slots();
  const bool is_ahead = ahead_ && std::erase(left_out, *ahead_) > 0;
  // A search that goes on from an offset has not looked at the earlier queues for slots that have come free since.
  if (left_out != asked_.left_out) offset_ = 0;
  asked_ = {.wake_sequence = offset_ > 0 ? asked_.wake_sequence : shared_memory_.pool_status().wake_sequence.load(),
            .peeked = shared_memory_.pool_status().could_use_more,
            .is_ahead = is_ahead,
            .stayed = bound != nullptr && executor_.free_slots(*bound) > 0,
            .left_out = std::move(left_out)};
  ClaimRequest claim;
  claim.policy = setup_.policy;
  claim.partial = !asked_.left_out.empty() || boot_wait_.pending();
  claim.peek = asked_.peeked;
  claim.offset = offset_;
  add_offers(claim);
  if (asked_.makes_room) next_look_.within(between_looks, look_again_);
  if (bound != nullptr) {
    claim.only = bound->config.name;
    claim.yields = Yields::urgent;
  }
  if (!queues_.is_all()) claim.queues = queues_.names();
  claim.strict = queues_.is_strict();
  return claim;
}

/// Brings the host's memory reservation in line with the store's answer. Returns whether another claim may now go
/// further, because the reservation is new or has ended.
bool Claimer::keep_room(const ClaimAnswer& answer, const std::vector<Job>& jobs) {
  const auto& wanted = answer.wanted;
  const Handler* handler = wanted ? handler_named(wanted->handler) : nullptr;
  const auto host_state = shared_memory_.lock();
  auto& kept = host_state->reservation;
  // Another worker has made a reservation since this claim was sent, on newer knowledge.
  if (kept && kept->since != asked_.reserved_since) return handler != nullptr;
  const bool is_served = kept && asked_.reserved && serves(answer, jobs, *asked_.reserved);
  if (is_served) host_state->handlers.at(kept->handler).is_owed_cpu = true;
  if (!wanted || handler == nullptr || serves(answer, jobs, *wanted)) {
    // The jobs that the reservation held back may go now.
    return std::exchange(kept, std::nullopt).has_value();
  }
  const MemoryReservation next = reservation_for(*wanted, handler->index, Clock::now());
  const auto terms = [](const MemoryReservation& each) {
    return std::tie(each.handler, each.priority, each.alone, each.size, each.buffers);
  };
  if (kept && terms(*kept) == terms(next)) return false;
  kept = next;
  return asked_.could_start_any || wanted->memory || wanted->payload;
}

void Claimer::boot(const std::string& name) {
  const auto handler = executor_.handlers().find(name);
  if (handler == executor_.handlers().end()) return;
  roster_.note_in_use(handler->second->index);
  if (!executor_.boot(handler->second, asked_.last_serial, asked_.measured ? std::optional(no_size) : std::nullopt))
    return;
  const HandlerHealth health = shared_memory_.lock()->handlers.at(handler->second->index).health;
  if (!health.is_failing() && health.last_boot < quick_boot) boot_wait_.after(quick_boot, look_again_);
}

/// Whether another claim could bring anything once these jobs have started.
bool Claimer::has_slots_to_fill(const Handler& taken, int count) const {
  if (ahead_ || count < executor_.free_slots(taken)) return true;
  SlotKinds full = executor_.full_slots();
  full.insert(std::ranges::lower_bound(full, slot_kind(taken)), slot_kind(taken));
  return !empty_search_.covers_all_but(full, shared_memory_.pool_status().last_prompt);
}

/// A worker that has begun to leave handlers out takes a limit's room straight back, past their jobs. Such a job can
/// reserve its turn only if another worker looks, and the store gives no hint while the limit stays full.
bool Claimer::may_shut_out_others(const Batch& batch) {
  if (!batch.limited) return false;
  return !has_all(std::exchange(left_out_under_limit_, asked_.left_out), asked_.left_out) && asked_.peeked;
}

Claimer::Result Claimer::take_answer(const ClaimAnswer& answer, const std::vector<Job>& jobs) {
  const Handler* taken = jobs.empty() ? nullptr : handler_named(jobs.front().batch->handler);
  const int count = static_cast<int>(jobs.size());
  // The store stops at a job that needs a boot, so it has not looked for more.
  const bool more = answer.more || answer.boot;
  const bool needs_second_look = taken != nullptr && may_shut_out_others(*jobs.front().batch);
  const bool unfinished = (answer.again || answer.measure) && jobs.empty();
  offset_ = unfinished ? answer.again.value_or(offset_) : 0;
  const bool room_changed = keep_room(answer, jobs);
  if (room_.take_answer(answer, jobs)) next_look_.within(after_being_outbid, look_again_);
  const bool is_batch = taken != nullptr && count > std::max(1, executor_.free_slots(*taken));
  ahead_ = is_batch ? std::optional(slot_kind(*taken)) : std::nullopt;

  // The store also stops at a job that is for a full slot and may not be taken ahead.
  bool again = unfinished || room_changed || (asked_.is_ahead && jobs.empty());
  if (answer.boot) {
    boot(*answer.boot);
    again = true;
  } else if (taken != nullptr) {
    queues_.served(jobs.front().batch->queue, count);
    roster_.note_in_use(taken->index);
    streak_.took(taken->config.name, count, throughput_of(*taken));
    again = again || ((more || !asked_.peeked) && has_slots_to_fill(*taken, count));
  } else if (asked_.stayed && !unfinished) {
    streak_.end();
    again = again || answer.rival;
  }
  const bool looked_everywhere = jobs.empty() || (asked_.peeked && !needs_second_look);
  const bool is_for_another = answer.wanted && (asked_.is_cramped || shared_memory_.lock()->reserved_job_has_process());
  const Claimed claimed{
      .wake_sequence = asked_.wake_sequence,
      .nothing_left = looked_everywhere && !more && !again && !is_for_another && !asked_.left_some_to_others,
      .more = more || needs_second_look,
      .left_out = asked_.left_out};
  // A job that waits for memory may fit as soon as one of this worker's has ended.
  answer.wanted ? empty_search_.forget() : empty_search_.note(claimed);
  return {again, claimed};
}

}  // namespace queue
