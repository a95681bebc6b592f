// A plain model of the store's side of the protocol: leases, the numbers of workers' calls, claims and hints. It has
// one lane for each handler and no limits, and scans two jobs a call, so that cursors are needed.
#pragma once

#include <deque>
#include <set>

#include "fleet/calls.hpp"
#include "jobs/exchange.hpp"
#include "jobs/survey.hpp"
#include "tests/unit/supervisor/sim_world.hpp"

namespace queue::sim {

struct JobPlan {
  std::string handler;
  bool limited = false;
  std::optional<Duration> takes;  ///< nothing: until the scenario ends it
};

class Store {
 public:
  struct Record {
    JobPlan plan;
    std::optional<WorkerCall> holder;  ///< the call that claimed it
    bool succeeded = false;
  };

  explicit Store(World& world) : world_(world) {}

  void push(const JobPlan& plan);
  void subscribe(Step on_wake) { subscribers_.push_back(std::move(on_wake)); }

  [[nodiscard]] JoinReply join(const std::string& id, const JoinRequest& request);
  void put_policy(const std::string& digest) { policies_.insert(digest); }
  [[nodiscard]] BeatReply beat(const std::string& id);
  [[nodiscard]] std::string release(const std::string& id, const ReleaseRequest& request);
  void leave(const std::string& id);
  [[nodiscard]] SurveyReply survey(const std::string& policy);
  [[nodiscard]] std::pair<ExchangeReply, std::vector<std::string>> exchange(const ExchangeRequest& request,
                                                                            const std::vector<JobOutcome>& ended);
  [[nodiscard]] RecoverReply recover(const RecoverRequest& request, const std::vector<std::string>& held);

  [[nodiscard]] const std::map<std::string, Record>& jobs() const { return jobs_; }
  [[nodiscard]] bool is_held_by(const std::string& job, const std::string& supervisor, int worker) const;
  [[nodiscard]] Claimable waiting() const;
  [[nodiscard]] int leases_ended(const std::string& id) { return leases_ended_[id]; }
  /// Surveys and exchanges.
  [[nodiscard]] int looks() const { return looks_; }

 private:
  struct Member {
    Duration lease{};
    Instant lease_ends;
    std::string policy;
    std::int64_t join_number = 0;
    std::map<int, std::int64_t> last_calls;  ///< by worker
  };

  [[nodiscard]] bool is_in_force(const std::string& policy) const;
  void make_waiting(const std::string& job);
  [[nodiscard]] std::string put_back(const std::string& cursor,
                                     const std::function<bool(const std::string&, const WorkerCall&)>& is_due);
  [[nodiscard]] std::vector<std::string> claim(const ExchangeRequest& request, ClaimAnswer& answer);

  World& world_;
  std::map<std::string, Record> jobs_;
  std::map<std::string, std::deque<std::string>> lanes_;  ///< by handler, and none is empty
  std::map<std::string, Member> members_;
  std::map<std::string, int> leases_ended_;
  std::set<std::string> policies_;
  std::vector<Step> subscribers_;
  int looks_ = 0;
};

}  // namespace queue::sim
