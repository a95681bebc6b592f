// What the store should hold, written from the rules in docs/budgets.md with no lanes, sets or parking: every question
// is answered by a walk over all jobs. Whatever finds the store at odds with it throws.
#pragma once

#include "tests/unit/rig/rig.hpp"

namespace queue::rig {

/// What a job is held to under one definition of its handler. An account is q, h or g and then a name.
struct Needs {
  Strings accounts;
  std::string provider;  ///< the group that the push names, else the handler's, else the handler
  std::string owner;     ///< the job's own group, else that
  std::int64_t cost = 0;
  std::int64_t tokens = 0;
};

[[nodiscard]] bool serves(const Supervisor& supervisor, const Push& push);

struct Lease {
  Worker worker;
  Needs needs;
  Ms at = 0;
};

struct Job {
  std::string id;
  Push push;
  std::string state;  ///< or "purged"
  Ms due = 0;
  Ms ended_at = 0;
  int deaths = 0;
  int sole_deaths = 0;
  std::optional<int> suspects;     ///< the most suspects that may share its host
  std::int64_t in_line_since = 0;  ///< on the count of batches
  std::optional<Lease> lease;      ///< a cancelled job keeps it until its worker reports
  Ms pushed_at = 0;
  std::optional<Ms> deadline;
  bool has_started = false;  ///< since its push or its revival

  [[nodiscard]] bool unfinished() const { return state == "waiting" || state == "delayed" || state == "running"; }
};

/// Where a job reserves is the store's choice; the model checks that each is honoured and has a right to exist.
struct Reservation {
  std::string account;
  std::string job;
  int priority = 0;
  std::int64_t number = 0;
  std::int64_t cost = 0;
  bool slot = false;
};
using Reservations = std::vector<Reservation>;

struct RunTimeSettings {
  std::string plan;
  Limits limits;
};

class Model {
 public:
  explicit Model(Rig& rig) : rig_(rig) {}

  [[nodiscard]] const std::map<std::string, Job>& jobs() const { return jobs_; }

  void pushed(const Push& push, const std::string& id);
  /// Ignores an outcome for a job that is not the worker's.
  /// `victims` is how many jobs died together.
  void ended(const Worker& worker, const Outcome& outcome, int victims = 0);
  /// `config` is the one that the worker claimed with.
  void claimed(const Worker& worker, const Config& config, const std::vector<Taken>& taken);
  void cancelled(const std::string& id);
  void purged(const std::string& state, const std::string& queue);
  /// Whether it may be revived, and then is.
  bool retried(const std::string& id);
  void paused(const std::string& account, Ms until) { paused_until_[account] = until; }
  /// `settings` has all that is now set for the account at run time.
  void limited(const std::string& account, const RunTimeSettings& settings);
  [[nodiscard]] const std::map<std::string, RunTimeSettings>& run_time() const { return run_time_; }
  /// The plan's limits in each config in force that has it.
  [[nodiscard]] std::vector<Limits> definitions_of(const std::string& plan) const;
  void fleet_changed();
  void time_passed();

  /// Compares everything with the store.
  void check();
  /// Whether a live supervisor could start it once nothing else runs and the windows are empty.
  [[nodiscard]] bool will_start(const Job& job) const;

 private:
  struct Start {
    std::string account;
    std::string job;
    Ms at = 0;
    std::int64_t tokens = 0;
    std::set<Ms> windows;  ///< the lengths that have counted it ever since
  };
  /// The store may under-use a rate a little, so what it may start and what it must start differ.
  enum class Duty : std::uint8_t { may, must };

  [[nodiscard]] std::vector<Limits> limits_of(const std::string& account) const;
  [[nodiscard]] Needs needs_of(const Push& push, const HandlerConfig& handler) const;
  [[nodiscard]] bool is_in_force(const HandlerConfig& handler) const;
  [[nodiscard]] std::vector<Needs> all_needs(const Job& job) const;
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> usage(const std::string& account) const;
  [[nodiscard]] bool rate_admits(const std::string& account, const Limits& limits, const Needs& needs, Duty duty) const;
  [[nodiscard]] bool oversized(const Needs& needs) const;
  [[nodiscard]] bool closed(const Job& job, const Needs& needs) const;
  [[nodiscard]] bool fits(const Job& job, const Needs& needs, Duty duty) const;
  [[nodiscard]] bool heads_its_line(const Job& job) const;
  [[nodiscard]] bool must_start(const Job& job, const Supervisor& supervisor, const Reservations& reservations) const;
  [[nodiscard]] const Job* unique_holder(const std::string& key) const;

  /// The newest job that has a place under the push's order or debounce key.
  [[nodiscard]] const Job* last_with_key_of(const Push& push, const std::string& before = "~") const;
  [[nodiscard]] bool is_held(const Job& job) const;
  [[nodiscard]] bool has_expired(const Job& job) const;
  [[nodiscard]] bool may_start_again(const Job& job) const;
  void set_deadline(Job& job, const Push& push);
  void expire_if_due(Job& job);
  /// Whether the push replaces a payload, which it then has.
  bool debounced(const Push& push, const std::string& id);

  void enqueue(Job& job, Ms delay);
  void finish(Job& job, const std::string& state);
  void blame(Job& job, int victims);
  void check_suspects(const std::string& supervisor) const;
  void start(Job& job, const Lease& lease);
  void check_reservations_kept(const Job& job, const Needs& needs, const Reservations& after) const;
  [[nodiscard]] bool has_many_lines(const std::string& group) const;
  [[nodiscard]] std::int64_t weight_of(const std::string& group) const;
  [[nodiscard]] bool has_waited_its_rounds(const Job& job, const Push& rival) const;
  void check_order(const Job& job, const Supervisor& supervisor, const Reservations& after, const Taken& taken) const;
  void check_states();
  void check_usage(const JsonView& accounts) const;

  Rig& rig_;
  std::vector<Config> in_force_;
  std::set<std::string> groupings_;
  std::map<std::string, RunTimeSettings> run_time_;
  std::map<std::string, Limits> last_plans_;
  std::map<std::string, Job> jobs_;  ///< ids sort by age
  int failed_ = 0;                   ///< how many jobs have ended so, purged or not
  std::vector<Start> starts_;
  std::map<std::string, Ms> paused_until_;
  std::map<std::string, std::string> last_with_key_;
  std::map<std::pair<std::string, std::string>, std::string> last_payloads_;  ///< by handler, group and debounce key
  std::vector<Push> batches_;                                                 ///< the first job of each turn so far
  Reservations reservations_;                                                 ///< as of the last check
};

}  // namespace queue::rig
