#include <fmt/core.h>

#include <deque>
#include <random>

#include "tests/unit/catch.hpp"
#include "tests/unit/schedules/firing_rig.hpp"

namespace queue::rig {
namespace {

constexpr const char* keeps_all = "[retention]\nsucceeded = '100d'\n[handlers.a]\n";

struct Wanted {
  Ms every = 0;
  bool overlap = false;
};
using WantedByName = std::map<std::string, Wanted>;

/// What the model knows of one schedule's past.
struct Past {
  Ms every = 0;
  Ms first_seen = 0;  ///< nothing up to here may fire
  Ms owed_from = 0;   ///< the latest firing after this must be dealt with
  Ms dealt_with = 0;
  std::string last_job;
};

/// Random deploys, edits, downtime, and supervisors that hand in their plans late, twice or never.
class FiringHistory {
 public:
  FiringHistory(Rig& rig, std::uint32_t seed) : rig_(rig), dice_(seed) {
    rig_.reset();
    rig_.join("s", keeps_all);
    if (seed % 2 == 0) rig_.sabotage(seed);
  }

  void step() {
    switch (below(10)) {
      case 0: return deploy();
      case 1: return edit();
      case 2: return finish_jobs();
      case 3: return rig_.drop_cache();
      case 4: return plans_.push_back(plan_firings(take_due(rig_, below(2) == 0 ? "s" : "t")));
      case 5: return hand_in();
      case 6: return catch_up();
      default: return rig_.tick(below(8) == 0 ? 3'600'000 : below(1500));
    }
  }

  std::map<FiringOutcome, int> seen;

 private:
  int below(int bound) { return static_cast<int>(dice_() % static_cast<unsigned>(bound)); }
  Wanted any_wanted() { return {std::array{500, 1000, 60'000}.at(dice_() % 3), below(2) == 0}; }

  [[nodiscard]] WantedByName in_force() const {
    WantedByName all;
    for (const auto& pool : pools_) all.insert(pool.second.begin(), pool.second.end());
    all.insert(own_.begin(), own_.end());
    return all;
  }

  void note_changes() {
    for (const auto& [name, wanted] : in_force()) {
      Past& past = pasts_.try_emplace(name, Past{.first_seen = rig_.now()}).first->second;
      if (std::exchange(past.every, wanted.every) != wanted.every) past.owed_from = rig_.now();
    }
  }

  void deploy() {
    const std::string pool = fmt::format("p{}", below(3));
    std::erase_if(pools_, [&](const auto& each) { return each.first == pool; });
    rig_.leave(pool, "left");
    note_changes();
    if (below(3) == 0) return;
    // The pool's own handler gives it a policy that no other has.
    std::string toml = fmt::format("{}[handlers.{}]\n", keeps_all, pool);
    WantedByName wanted;
    for (const char* name : {"c1", "c2"}) {
      if (below(3) == 0) continue;
      const Wanted each = wanted[name] = any_wanted();
      toml +=
          fmt::format("[schedules.{}]\nhandler = 'a'\nevery = '{}ms'\noverlap = {}\n", name, each.every, each.overlap);
    }
    rig_.join(pool, toml);
    pools_.emplace_front(pool, wanted);
    note_changes();
  }

  void edit() {
    const std::string name = fmt::format("r{}", below(3));
    if (below(4) == 0) {
      pasts_.erase(name);
      return expect(rig_.call("schedule_remove", {name}).at(0) == std::to_string(own_.erase(name)), "a wrong removal");
    }
    const Wanted wanted = own_[name] = any_wanted();
    rig_.call("schedule_set", {name, "a", name, "every", fmt::format("{}ms", wanted.every), "overlap",
                               wanted.overlap ? "true" : "false", "group", name});
    note_changes();
  }

  void finish_jobs() {
    std::vector<Outcome> outcomes;
    for (const std::string& id : std::exchange(running_, {})) {
      outcomes.push_back({.id = id, .kind = below(4) == 0 ? "dead" : "succeeded"});
      unfinished_.erase(id);
    }
    for (const Taken& job : rig_.exchange({}, outcomes, 8)) running_.push_back(job.id);
  }

  void hand_in() {
    if (plans_.empty()) return;
    for (const Firing& firing : fire_planned(rig_, plans_.at(dice_() % plans_.size()))) judge(firing);
    if (plans_.size() > 3) plans_.pop_front();
  }

  void judge(const Firing& firing) {
    const Wanted wanted = in_force().at(firing.name);
    Past& past = pasts_.at(firing.name);
    const Ms at = firing.at_ms.count();
    expect(at % wanted.every == 0 && at > past.first_seen && at <= rig_.now(), "a firing at a wrong time");
    expect(at > std::exchange(past.dealt_with, at), "a firing was repeated");
    const bool is_held = !wanted.overlap && unfinished_.contains(past.last_job);
    expect(firing.outcome == (is_held ? FiringOutcome::skipped : FiringOutcome::fired), "a wrong outcome");
    ++seen[firing.outcome];
    if (!is_held) unfinished_.insert(past.last_job = firing.id.value());
  }

  void catch_up() {
    rig_.tick(250);  // another supervisor's head start
    std::set<std::string> fired;
    for (const Firing& firing : fire_all_due(rig_)) {
      expect(fired.insert(firing.name).second, "more than one catch-up");
      judge(firing);
    }
    const WantedByName wanted = in_force();
    for (const auto& [name, each] : wanted) {
      const Ms latest = rig_.now() / each.every * each.every;
      expect(latest <= pasts_.at(name).owed_from || pasts_.at(name).dealt_with >= latest, "a firing was dropped");
    }
    expect(listed_schedules(rig_).size() == wanted.size(), "a wrong list");
    expect(std::ssize(rig_.listed_jobs()) == seen[FiringOutcome::fired], "jobs and firings differ");
    const auto status = strictly<SchedulesStatus>(rig_.call("schedule_status").at(0));
    expect(status.count == std::ssize(wanted) && status.late_ms == 0 && status.fired == seen[FiringOutcome::fired] &&
               status.skipped == seen[FiringOutcome::skipped],
           "a wrong status");
  }

  Rig& rig_;
  std::mt19937 dice_;
  std::deque<std::pair<std::string, WantedByName>> pools_;  ///< the newest first
  WantedByName own_;
  std::map<std::string, Past> pasts_;
  std::deque<std::vector<FiringPlan>> plans_;
  std::set<std::string> unfinished_;
  Strings running_;
};

TEST_CASE("Firings agree with a plain model through random histories", "[model]") {
  Rig rig;
  std::map<FiringOutcome, int> seen;
  for (std::uint32_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    FiringHistory history(rig, seed);
    for (int step = 0; step < 250; ++step) {
      CAPTURE(step);
      REQUIRE_NOTHROW(history.step());
    }
    for (const auto& [outcome, count] : history.seen) seen[outcome] += count;
  }
  CHECK(seen[FiringOutcome::fired] > 100);
  CHECK(seen[FiringOutcome::skipped] > 100);
  CHECK(rig.calls_broken() > 0);
}

}  // namespace
}  // namespace queue::rig
