#include "supervisor/host.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include <fmt/core.h>

#include "admission/boot_load.hpp"
#include "admission/measured_sizing.hpp"
#include "admission/worker_room.hpp"
#include "core/log.hpp"

namespace queue {
namespace {

constexpr std::size_t max_blocked_reported = 100;

bool never_fits(Admission admission) { return admission == Admission::too_large || admission == Admission::too_long; }

}  // namespace

void Host::configure(std::shared_ptr<const Config> config, const JsonView& profiles) {
  config_ = std::move(config);
  failing_.clear();
  config_is_new_ = true;
  const auto host_state = shared_memory_.lock();
  host_state->worker_memory = config_->pool.worker_memory;
  for (const auto& [name, handler] : config_->handlers) {
    // A handler keeps its index for good, since processes of a removed one may still be running. Once all indexes are
    // taken, handlers share them.
    const auto [index, is_new] = places_.try_emplace(name, names_.size() % HostState::max_handlers);
    if (is_new) names_.push_back(name);
    HandlerState& handler_state = host_state->handlers.at(index->second);
    handler_state.warm = handler.mode == HandlerMode::warm;
    handler_state.has_own_slots = handler.concurrency > 1;
    handler_state.declared = handler.memory.value_or(Bytes{});
    handler_state.limit = handler.memory_limit;
    handler_state.health.note_reload(Clock::now());
    if (handler_state.profile.jobs == 0 && profiles[name].exists())
      handler_state.profile = parse_profile(profiles[name].text());
  }
}

/// The jobs that a boot was to take may need another worker. And the store gives no hint for a job that joins others in
/// their lane, so only asking again shows that more jobs wait than the booting processes have slots.
bool Host::boots_call_for_a_claim(const HostState& host_state) {
  const Instant now = Clock::now();
  const bool has_boots = std::ranges::any_of(
      host_state.processes(), [](const TrackedProcess& tracked) { return tracked.booting && !tracked.is_trial; });
  // The end of the last boot makes room for those that lacked CPU.
  const bool is_recount_due = next_boot_recount_ && (!has_boots || now >= *next_boot_recount_);
  if (!has_boots) {
    next_boot_recount_.reset();
  } else if (!next_boot_recount_ || is_recount_due) {
    next_boot_recount_ = now + 250ms;
  }
  return std::exchange(unused_boots_, host_state.unused_boots) != host_state.unused_boots || is_recount_due;
}

bool Host::reserved_job_has_come_to_fit(const HostState& host_state, const Admitter& admitter) {
  const auto& reserved = host_state.reservation;
  if (!reserved) return false;
  const bool fits = admitter.admit(candidate_of(*reserved)) == Admission::fits;
  const auto before = std::exchange(announced_, fits ? std::optional(reserved->since) : std::nullopt);
  return fits && before != announced_;
}

Host::Look Host::look(const std::map<int, int>& workers, bool is_working) {
  reading_ = brake_.look(config_, workers, is_working);
  const auto host_state = shared_memory_.lock();
  const Admitter admitter(*host_state, Clock::now());
  const auto before = std::exchange(refused_, {});
  const auto sized_lacked_cpu = std::exchange(sized_lack_cpu_, {});
  // A reload may have removed a handler that was reported.
  Look look{.admits_more = boots_call_for_a_claim(*host_state), .holds_changed = std::exchange(config_is_new_, false)};
  for (const auto& [name, handler] : config_->handlers) {
    const std::size_t index = places_.at(name);
    const FailingHandlers::Change health = failing_.update(name, index, *host_state, Clock::now());
    look.admits_more = look.admits_more || health.admits_more;
    look.holds_changed = look.holds_changed || health.is_reportable;
    const Admission admission = admitter.admit({.handler = index});
    const auto known = before.find(name);
    const Admission was = known != before.end() ? known->second : Admission::fits;
    if (admission != Admission::fits) refused_[name] = admission;
    if (admission != Admission::fits && admitter.admit({.handler = index, .size = no_size}) == Admission::no_cpu) {
      sized_lack_cpu_.insert(index);
    } else if (sized_lacked_cpu.contains(index)) {
      look.admits_more = true;
    }
    look.admits_more = look.admits_more || (is_in_reach(admission) && !is_in_reach(was)) ||
                       (admission == Admission::fits && was != admission);
    if (admission == was || is_in_reach(admission) || admission == Admission::no_cpu) continue;
    const BlockedHandler blocked = describe_refusal(index, admission, *host_state, admitter);
    log::write(admission == Admission::too_long ? log::Level::info : log::Level::warn,
               "a handler's jobs cannot start here",
               {{"handler", name}, {"reason", name_of(blocked.reason)}, {"detail", blocked.message}});
  }
  look.admits_more = reserved_job_has_come_to_fit(*host_state, admitter) || look.admits_more;
  look.holds_changed = look.holds_changed || refused_ != before || sized_lack_cpu_ != sized_lacked_cpu;
  if (decide_growth(snapshot_of(unmet_, static_cast<int>(workers.size()), *host_state, admitter), {0, INT_MAX}).add >
      0) {
    look.admits_more = true;
    unmet_.clear();
  }
  look.is_close =
      is_working || admitter.busy() > 0 || admitter.has_boots() || host_state->reservation || !unmet_.empty();
  if (look.is_close) {
    look.next_in = reading_.next_in;
  } else if (host_state->stop_at || !failing_.entries().empty() ||
             std::ranges::any_of(refused_, [](const auto& each) { return !never_fits(each.second); })) {
    look.next_in = 250ms;
  }
  return look;
}

BlockedHandler Host::describe_refusal(std::size_t index, Admission admission, const HostState& host_state,
                                      const Admitter& admitter) const {
  const HandlerState& handler_state = host_state.handlers.at(index);
  const auto size = [](const std::optional<Bytes>& bytes) {
    return format_size(std::max(bytes.value_or(Bytes{}), {}));
  };
  const std::string declared =
      fmt::format("it declares {} of memory (handlers.{}.memory)", size(handler_state.declared), names_.at(index));
  switch (admission) {
    case Admission::no_cpu: return {WaitReason::cpu, admitter.cpu().describe_refusal(index)};
    case Admission::too_long:
      return {WaitReason::time, fmt::format("its jobs take {}, which would overrun --max-time",
                                            format_duration(handler_state.profile.duration().value_or(0s)))};
    case Admission::too_large:
      if (host_state.worker_memory && handler_state.declared > *host_state.worker_memory) {
        return {WaitReason::memory, fmt::format("{}, but a worker may have {} (pool.worker_memory)", declared,
                                                size(host_state.worker_memory))};
      }
      return {WaitReason::memory,
              fmt::format("{}, but even alone it could have only {}", declared, size(host_state.ceiling))};
    case Admission::crowded_out:
      if (handler_state.declared == Bytes{}) {
        return {WaitReason::memory,
                fmt::format("other programs and files leave only {} of memory, less than memory.headroom",
                            size(reading_.available))};
      }
      return {WaitReason::memory,
              fmt::format("{}, but other programs leave only {}", declared, size(host_state.capacity))};
    case Admission::room_is_kept:
      return {WaitReason::memory, fmt::format("memory is kept for a job of handler \"{}\", whose turn came first",
                                              names_.at(host_state.reservation.value_or(MemoryReservation{}).handler))};
    default: break;
  }
  if (!admitter.room() || admitter.takes({.handler = index}) <= *admitter.room()) {
    return {WaitReason::memory,
            host_state.max_busy ? "the host has been stalling on memory" : "a job must run alone here"};
  }
  const Profile& profile = handler_state.profile;
  if (const auto usual = profile.usual();
      usual && handler_state.declared == Bytes{} && admitter.expected(index) > *usual * 5 / 4) {
    return {WaitReason::memory,
            fmt::format("its jobs usually need {} of memory and some far more, so one takes {}, and {} is left beside "
                        "the running jobs",
                        size(usual), size(admitter.takes({.handler = index})), size(admitter.room()))};
  }
  return {WaitReason::memory, fmt::format("it is {} to need {} of memory, and {} is left beside the running jobs",
                                          handler_state.is_unknown() ? "not measured yet, so taken" : "expected",
                                          size(admitter.expected(index)), size(admitter.room()))};
}

std::vector<std::string> Host::handlers_left_out(bool even_for_a_trial) const {
  std::set<std::string> names;
  for (const auto& [name, admission] : refused_) {
    if (never_fits(admission)) names.insert(name);
  }
  for (const auto& [name, entry] : failing_.entries()) {
    if (entry.is_out_of_reach && (even_for_a_trial || !entry.trial_due_at)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> Host::out_of_reach() const { return handlers_left_out(true); }

void Host::offer_all(Claimant& claimant) const {
  claimant.usual.emplace();
  for (std::string& name : handlers_left_out(false)) {
    const auto refusal = refused_.find(name);
    if (refusal != refused_.end() && refusal->second == Admission::too_large && !failing_.entries().contains(name)) {
      claimant.offers[name] = {.sized_only = true};
    } else {
      claimant.without.push_back(std::move(name));
    }
  }
  const auto host_state = shared_memory_.lock();
  claimant.room = Room{.most = Admitter(*host_state, Clock::now()).size_bounds(true).most};
}

GrowthSnapshot Host::growth_snapshot(const ByName<std::int64_t>& claimable, int workers) {
  unmet_.clear();
  const auto host_state = shared_memory_.lock();
  // The reserved job may have gone to another pool, and there may be no further claim here to notice that.
  if (host_state->reservation && !claimable.contains(names_.at(host_state->reservation->handler)))
    host_state->reservation.reset();
  return snapshot_of(claimable, workers, *host_state, Admitter(*host_state, Clock::now()));
}

/// Warm processes at rest count as room: a new worker that finds its job held back by them has them ended.
GrowthSnapshot Host::snapshot_of(const ByName<std::int64_t>& claimable, int workers, const HostState& host_state,
                                 const Admitter& admitter) const {
  GrowthSnapshot snapshot{.workers = workers, .room = admitter.room()};
  if (snapshot.room) *snapshot.room += admitter.at_rest();
  for (const auto& [name, count] : claimable) {
    const auto handler = config_->handlers.find(name);
    if (handler == config_->handlers.end()) continue;
    const std::size_t index = places_.at(name);
    Candidate candidate{
        .handler = index, .freed = admitter.at_rest(), .size = host_state.handlers.at(index).last_declared};
    // The store has counted only jobs that are not too large.
    if (admitter.admit(candidate) == Admission::too_large) candidate.size = no_size;
    const Admission admission = admitter.admit(candidate);
    if (never_fits(admission) || !host_state.may_launch(index, Clock::now())) continue;
    // A failing handler is worth one worker, for its trial.
    const std::int64_t jobs =
        host_state.handlers.at(index).health.is_failing() ? 1 : count - admitter.boot_slots(index);
    if (jobs <= 0) continue;
    const int concurrency = handler->second.concurrency;
    const int each = admitter.jobs_that_fit(candidate, static_cast<int>(std::min<std::int64_t>(jobs, concurrency)));
    // A process that has room for only some of its jobs is still worth a worker.
    const Bytes needs =
        std::min(admitter.takes(candidate, each),
                 std::max(admitter.takes(candidate), snapshot.room.value_or(Bytes{}) - reading_.worker_size));
    const std::int64_t bootable = std::min(jobs, boots_that_fit(host_state, index, Clock::now()) * concurrency);
    if (bootable > 0) {
      snapshot.demands.push_back({bootable, concurrency, needs + reading_.worker_size, admission == Admission::fits,
                                  admission == Admission::no_cpu});
    }
    if (jobs > bootable) snapshot.demands.push_back({jobs - bootable, concurrency, {}, false, true});
  }
  if (const auto& whole = host_state.worker_memory; whole && host_state.capacity) {
    const Bytes spare = *host_state.capacity + reading_.worker_size * workers - *whole * workers;
    snapshot.whole_workers = std::min(spare, snapshot.room.value_or(spare)).count / whole->count;
  }
  return snapshot;
}

SizingInput Host::sizing_input() const {
  const SizingInput input{probe_.cpus(), probe_.memory(), config_->memory, config_->pool};
  ByName<Profile> profiles;
  const auto host_state = shared_memory_.lock();
  for (const auto& [name, index] : places_) profiles[name] = host_state->handlers.at(index).profile;
  return with_measurements(input, *config_, profiles);
}

void Host::fill_in(SupervisorReport& report) const {
  const auto host_state = shared_memory_.lock();
  const Admitter admitter(*host_state, Clock::now());
  report.cpus = probe_.cpus();
  if (host_state->cpu_bounds) report.cpu_load = admitter.cpu().total();
  report.memory_limit = reading_.limit;
  report.memory_available = reading_.available;
  report.memory_reserved = admitter.growth_to_come();
  report.memory_room = admitter.size_bounds(false).free;
  report.largest_job = admitter.size_bounds(false).most;
  report.memory_throttles = monitor_.can_throttle();
  report.memory_events["stopped"] = host_state->brakings;
  for (std::size_t reason = 1; reason < host_state->kills.size(); ++reason)
    report.memory_events[boost::describe::enum_to_string(static_cast<KillReason>(reason), "")] =
        host_state->kills.at(reason);
  for (const auto& [name, entry] : failing_.entries()) {
    if (report.blocked.size() == max_blocked_reported) break;
    report.blocked[name] = entry.blocked;
  }
  for (const auto& [name, admission] : refused_) {
    if (report.blocked.size() == max_blocked_reported) break;
    const std::size_t index = places_.at(name);
    const bool is_for_cpu =
        is_in_reach(admission) && sized_lack_cpu_.contains(index) && host_state->handlers.at(index).last_declared;
    report.blocked.try_emplace(
        name, describe_refusal(index, is_for_cpu ? Admission::no_cpu : admission, *host_state, admitter));
  }
  const std::size_t without_room = workers_without_room(*host_state).size();
  if (const auto& reserved = host_state->reservation;
      reserved && without_room > 0 && without_room == report.workers.size()) {
    report.blocked.try_emplace(
        names_.at(reserved->handler),
        BlockedHandler{WaitReason::memory, "it does not fit beside the jobs of any worker (pool.worker_memory)"});
  }
}

std::vector<std::string> Host::changed_profiles() const {
  constexpr std::size_t max_per_heartbeat = 200;
  std::vector<std::string> fields;
  const auto host_state = shared_memory_.lock();
  for (const auto& [name, index] : places_) {
    HandlerState& handler_state = host_state->handlers.at(index);
    if (fields.size() == 2 * max_per_heartbeat || !std::exchange(handler_state.profile_changed, false)) continue;
    fields.push_back(name);
    fields.push_back(stored_profile_json(handler_state.profile));
  }
  return fields;
}

}  // namespace queue
