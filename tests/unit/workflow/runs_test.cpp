// Random workflows and random handlers against the real store. What was used is counted here, from the jobs that
// workers are handed and the runs that appear, and never taken from the store's own figures.
#include <fmt/core.h>

#include <random>

#include "tests/unit/catch.hpp"
#include "tests/unit/rig/rig.hpp"
#include "workflow/advancer.hpp"
#include "workflow/run_view.hpp"

namespace queue::rig {
namespace {

constexpr int workflow_count = 3;
constexpr int step_count = 4;

class RunHistory {
 public:
  RunHistory(Rig& rig, unsigned seed) : rig_(rig), dice_(seed) {
    rig_.reset();
    std::string toml = fmt::format("[handlers.a]\ncost_units = {}\n", below(3));
    for (int number = 0; number < workflow_count; ++number) toml += random_workflow(number);
    rig_.join("s", toml);
  }

  void play(int events) {
    for (; events > 0; --events) {
      if (one_in(3)) rig_.sabotage(dice_());
      random_event();
      rig_.sabotage(std::nullopt);
      if (one_in(3)) check_runs();
    }
  }

  /// With nothing killed and nothing failing, every run ends or waits for a signal or a child.
  void finish() {
    for (int round = 0;; ++round) {
      expect(round < 2000, "the runs never come to rest");
      rig_.pass(2100);
      const bool moved = Advancer(plain_call()).advance() == Advancer::Found::moves;
      claim();
      if (!moved && held_.empty()) break;
      while (!held_.empty()) report("succeeded");
    }
    check_runs();
    std::set<std::string> parents;
    for (const auto& [id, run] : runs_) {
      if (run.parent && !run.has_ended()) parents.insert(*run.parent);
    }
    for (const auto& [id, run] : runs_) {
      expect(run.status != "running" || (run.items && parents.contains(id)), id + " is stuck at " + run.step);
    }
  }

  void leave_nothing() {
    for (const std::string function : {"run_cancel", "run_purge"}) {
      for (const auto& [id, run] : runs_) {
        operate(function, {id});
        rig_.settle();
      }
    }
    rig_.leave("s", "left");
    rig_.tick(whole_ms(48h));
    rig_.settle();
    CHECK(rig_.redis({"HKEYS", "{queue}:rows"}) == Strings{"meta"});
    rig_.redis({"DEL", "{queue}:meta", "{queue}:rows", "{queue}:run_tallies"});
    for (const std::string& key : rig_.redis({"KEYS", "{queue}*"}))
      expect(key == "{queue}:pins" || key.starts_with("{queue}:policy:"), key + " is left behind");
    expect(rig_.redis({"HVALS", "{queue}:pins"}) == Strings{"1"}, "a run still pins its definition");
  }

 private:
  struct Killed {};
  struct Held {
    std::string id;
    std::string run;
    std::int64_t cost = 0;
  };

  int below(int bound) { return static_cast<int>(dice_() % static_cast<unsigned>(bound)); }
  bool one_in(int odds) { return below(odds) == 0; }
  std::string some_step() { return fmt::format("s{}", below(step_count)); }
  std::string some_workflow() { return fmt::format("w{}", below(workflow_count)); }
  std::string some_run() {
    return runs_.empty() ? "none" : std::next(runs_.begin(), below(static_cast<int>(runs_.size())))->first;
  }

  std::string random_step() {
    std::string job = one_in(2) ? "handler = 'a'" : fmt::format("handler = 'a', cost_units = {}", below(4));
    switch (below(6)) {
      case 0: return job + ", for_each = 'l', result = 'r'";
      case 1:
        return fmt::format("start_workflows = 'l', workflow = '{}'{}", some_workflow(),
                           one_in(2) ? ", result = 'r'" : "");
      case 2: return fmt::format("{}on = {{ go = '{}' }}", one_in(2) ? job + ", " : "", some_step());
      default: return job;
    }
  }

  std::string random_workflow(int number) {
    std::string toml = fmt::format(
        "[workflows.w{}]\nmax_transitions = {}\nmax_for_each_items = {}\nmax_state_bytes = {}\nmax_cost_units = {}\n"
        "max_started_workflows = {}\nmax_running = {}\ndeadline = '{}s'\nsteps = [",
        number, 2 + below(12), 1 + below(4), 50 + below(70), below(40), 1 + below(10), 2 + below(12), 10 + below(200));
    for (int step = 0; step < step_count; ++step) toml += fmt::format("{{ name = 's{}', {} }},", step, random_step());
    return toml + "]\n";
  }

  std::string random_output() {
    if (one_in(30)) return "oops";
    JsonArray list;
    for (int left = below(5); left > 0; --left) list.add(Json::verbatim(one_in(2) ? "{}" : R"({"l":[{},{}]})"));
    JsonObject output;
    if (one_in(2)) output.add("l", list);
    if (one_in(8)) output.add("pad", std::string(static_cast<std::size_t>(below(60)), 'x'));
    if (one_in(3)) output.add("_next_step", some_step());
    if (one_in(2)) output.add("_event", "go");
    return output.text();
  }

  Advancer::Call plain_call() {
    return [this](std::string_view function, const Parts& arguments) {
      return rig_.call(std::string(function), arguments);
    };
  }

  /// Between its calls anything else may happen, and it may repeat one or die.
  void advance_unreliably() {
    const auto call = [this](std::string_view function, const Parts& arguments) {
      if (one_in(6)) random_event();
      Parts reply = plain_call()(function, arguments);
      if (one_in(25)) throw Killed{};
      return one_in(25) ? plain_call()(function, arguments) : reply;
    };
    try {
      Advancer(call).advance();
    } catch (const Killed&) {
      rig_.pass(one_in(2) ? 2100 : 1);
    }
  }

  /// Users may ask for anything, and be refused.
  void attempt(const std::string& function, const Strings& arguments) {
    const std::string error = rig_.try_call(function, arguments).error.value_or("QUEUE_");
    expect(error.starts_with("QUEUE_"), function + ": " + error);
  }
  void operate(const std::string& function, Strings arguments) {
    arguments.insert(arguments.begin(), {"operator", std::to_string(++operations_)});
    attempt(function, arguments);
  }

  void random_event() {
    constexpr std::array kinds{"failed", "later", "dead", "interrupted", "died", "unstarted"};
    const int draw = below(100);
    if (draw < 30) return advance_unreliably();
    if (draw < 50) return claim();
    if (draw < 72) return report("succeeded");
    if (draw < 80) return report(kinds.at(static_cast<std::size_t>(below(kinds.size()))));
    if (draw < 84) return attempt("start", {some_workflow(), random_output()});
    if (draw < 86) return attempt("start", {some_workflow(), random_output(), "parent", some_run()});
    if (draw < 92) return attempt("signal", {some_run(), "go", random_output()});
    if (draw < 96) return operate("run_retry", {some_run(), "0"});
    if (draw < 97) return operate("run_cancel", {some_run()});
    if (draw < 98) return operate("purge", {one_in(2) ? R"({"state":"waiting"})" : R"({"state":"dead"})"});
    if (draw < 99 && !held_.empty()) return operate("cancel", {held_.front().id});
    rig_.pass(below(8000));
  }

  const WorkflowConfig& limits_of(const std::string& run) {
    return rig_.fleet().at("s").config.workflows.at(runs_.at(run).workflow);
  }

  /// The run and its ancestors.
  Strings chain_of(const std::string& run) {
    Strings chain{run};
    while (const auto& parent = runs_.at(chain.back()).parent) chain.push_back(*parent);
    return chain;
  }

  void spend(const std::string& run, std::int64_t cost) {
    for (const std::string& each : chain_of(run)) {
      expect((spent_[each] += cost) <= limits_of(each).max_cost_units, each + " has passed max_cost_units");
    }
  }

  void claim() {
    const auto taken = rig_.exchange({}, {}, 1 + below(4));
    check_runs();
    for (const Taken& job : taken) {
      const auto view = JsonView::parse(rig_.call("inspect", {job.id}).at(0));
      const std::string run = view["run"].text();
      for (const std::string& each : chain_of(run)) {
        const std::string& status = runs_.at(each).status;
        expect(status != "failed" && status != "cancelled", "a job started under a run that is " + status);
      }
      const JsonView index = JsonView::parse(job.payload)["index"];
      expect(!index.exists() || index.integer() < limits_of(run).max_for_each_items, "max_for_each_items is passed");
      expect(index.exists() || std::ssize(job.payload) <= limits_of(run).max_state_bytes.count,
             "a step got a state past max_state_bytes");
      const std::int64_t cost =
          view["cost"].maybe_integer().value_or(rig_.fleet().at("s").config.handlers.at("a").cost_units);
      held_.push_back({job.id, run, interrupted_.contains(job.id) ? 0 : cost});
      spend(run, held_.back().cost);
    }
  }

  void report(const std::string& kind) {
    if (held_.empty()) return;
    const auto job = held_.begin() + below(static_cast<int>(held_.size()));
    if (kind == "unstarted") {
      spend(job->run, -job->cost);
    } else if (kind == "interrupted" || kind == "died") {
      interrupted_.insert(job->id);
    } else {
      interrupted_.erase(job->id);
    }
    rig_.exchange({}, {{.id = job->id, .kind = kind, .delay = below(2) * 500, .result = random_output()}}, 0);
    held_.erase(job);
  }

  void check_runs() {
    JsonObject filter;
    for (Strings page; (page = rig_.call("run_list", {filter.text()})).size() > 1;) {
      for (std::size_t at = 1; at < page.size(); ++at) runs_[parse_run_view(page[at]).id] = parse_run_view(page[at]);
      if (page[0].empty()) break;
      filter = JsonObject().add("after", page[0]);
    }
    ByName<std::int64_t> descendants;
    ByName<std::int64_t> unfinished;
    for (const auto& [id, run] : runs_) {
      const WorkflowConfig& limits = limits_of(id);
      expect(run.has_ended() || ++unfinished[run.workflow] <= limits.max_running, "max_running is passed");
      expect(std::stoll(rig_.redis({"LLEN", "{queue}:steps:" + id}).at(0)) <= limits.max_transitions,
             id + " has passed max_transitions");
      for (const std::string& each : chain_of(id)) {
        expect(each == id || ++descendants[each] <= limits_of(each).max_started_workflows,
               each + " has passed max_started_workflows");
      }
    }
  }

  Rig& rig_;
  std::mt19937 dice_;
  ByName<RunView> runs_;
  ByName<std::int64_t> spent_;
  std::vector<Held> held_;
  std::set<std::string> interrupted_;
  int operations_ = 0;
};

TEST_CASE("No guardrail is passed, no run is stuck and nothing is left, whatever the steps return", "[runs]") {
  const char* asked = std::getenv("QUEUE_RUN_HISTORIES");
  const unsigned histories = asked != nullptr ? static_cast<unsigned>(std::stoi(asked)) : 10;
  Rig rig;
  RunTotals all;
  for (unsigned seed = 1; seed <= histories; ++seed) {
    INFO("seed " << seed);
    RunHistory history(rig, seed);
    REQUIRE_NOTHROW(history.play(400));
    REQUIRE_NOTHROW(history.finish());
    const RunTotals totals = parse_run_totals(rig.call("run_totals").at(0));
    for (const auto& [name, count] : totals.trips) all.trips[name] += count;
    all.runs["succeeded"] += totals.runs.at("succeeded");
    REQUIRE_NOTHROW(history.leave_nothing());
  }
  // Histories that never came near a guardrail would show nothing.
  for (const auto& [name, count] : all.trips) {
    INFO(name);
    CHECK(count > 0);
  }
  CHECK(all.runs["succeeded"] > 0);
}

}  // namespace
}  // namespace queue::rig
