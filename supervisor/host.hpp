// The supervisor's side of admission: keeps the host's shared state in step with the config and with the store's
// profiles, and says in words why a handler's jobs cannot start here.
#pragma once

#include <set>

#include "admission/admitter.hpp"
#include "admission/brake.hpp"
#include "admission/sizing.hpp"
#include "core/json_reader.hpp"
#include "fleet/report.hpp"
#include "jobs/offers.hpp"
#include "supervisor/failing_handlers.hpp"
#include "supervisor/scaling.hpp"

namespace queue {

class Host {
 public:
  explicit Host(const SharedMemory& shared_memory) : shared_memory_(shared_memory), monitor_(shared_memory, probe_) {}

  /// For --once, which must end even if the trials of several failing handlers would overlap for ever.
  void limit_trials() const { shared_memory_.lock()->max_failures = 3; }
  /// `profiles` are the store's, which a handler starts from if it has run nothing here.
  void configure(std::shared_ptr<const Config> config, const JsonView& profiles);
  /// Each handler's index in `HostState::handlers`, and the name at each index.
  [[nodiscard]] const ByName<std::size_t>& places() const { return places_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  struct Look {
    bool admits_more = false;  ///< a job that was held back may start now
    bool holds_changed = false;
    bool is_close = false;            ///< `next_in` is soon enough for running jobs
    std::optional<Duration> next_in;  ///< nothing while the host has nothing to watch
  };
  /// Measures, and sheds if it must. `workers` are pids by number. A pool that `is_working` may start
  /// jobs at any moment without telling the supervisor.
  [[nodiscard]] Look look(const std::map<int, int>& workers, bool is_working);
  /// The pool lacks the memory to grow for these jobs. A later look `admits_more` once there is enough.
  void await_room(ByName<std::int64_t> claimable) { unmet_ = std::move(claimable); }

  /// The handlers that the fleet must not count on this pool for: they can never fit here, or are failing. Sorted.
  [[nodiscard]] std::vector<std::string> out_of_reach() const;
  /// For a count of the backlog. A handler that is out of reach is left out, but for a trial that is due, and for jobs
  /// that declare a smaller size.
  void offer_all(Claimant& claimant) const;
  /// The handlers whose processes cannot be started here, each with the cause.
  [[nodiscard]] const ByName<std::string>& failing() const { return failing_.causes(); }
  [[nodiscard]] GrowthSnapshot growth_snapshot(const ByName<std::int64_t>& claimable, int workers);
  [[nodiscard]] SizingInput sizing_input() const;
  void fill_in(SupervisorReport& report) const;
  /// Name, JSON, name, JSON... of the profiles that have changed since the last call.
  [[nodiscard]] std::vector<std::string> changed_profiles() const;

 private:
  [[nodiscard]] bool reserved_job_has_come_to_fit(const HostState& host_state, const Admitter& admitter);
  [[nodiscard]] bool boots_call_for_a_claim(const HostState& host_state);
  [[nodiscard]] std::vector<std::string> handlers_left_out(bool even_for_a_trial) const;
  [[nodiscard]] BlockedHandler describe_refusal(std::size_t index, Admission admission, const HostState& host_state,
                                                const Admitter& admitter) const;

  [[nodiscard]] GrowthSnapshot snapshot_of(const ByName<std::int64_t>& claimable, int workers,
                                           const HostState& host_state, const Admitter& admitter) const;

  const SharedMemory& shared_memory_;
  Probe probe_;
  Monitor monitor_;
  Brake brake_{shared_memory_, probe_, monitor_};
  Monitor::Reading reading_;
  std::shared_ptr<const Config> config_;
  ByName<std::size_t> places_;
  std::vector<std::string> names_;
  ByName<Admission> refused_;  ///< as of the last look
  /// Refused handlers whose jobs with sizes of their own would lack CPU, which a refusal for memory does not show.
  std::set<std::size_t> sized_lack_cpu_;
  FailingHandlers failing_;
  std::uint64_t unused_boots_ = 0;
  std::optional<Instant> next_boot_recount_;
  bool config_is_new_ = false;
  ByName<std::int64_t> unmet_;        ///< the jobs, by handler, that the pool lacked the memory to grow for
  std::optional<Instant> announced_;  ///< `since` of the reservation whose job was last seen to fit
};

}  // namespace queue
