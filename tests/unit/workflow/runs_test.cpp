// Random workflows and random handlers against the real store. What was used is counted here, from the jobs that
// workers are handed and the runs that appear, and never taken from the store's own figures.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "tests/unit/catch.hpp"
#include "tests/unit/rig/rig.hpp"
#include "workflow/advancer.hpp"
#include "workflow/failure_log.hpp"
#include "workflow/run_view.hpp"

namespace queue::rig {
namespace {

constexpr int workflow_count = 3;
constexpr int step_count = 4;

class RunHistory {
 public:
  RunHistory(Rig& rig, unsigned seed) : rig_(rig), dice_(seed) {
    rig_.reset();
    std::string toml = fmt::format("[handlers.undo]\n[handlers.tell]\n[handlers.a]\ncost_units = {}\n", below(3));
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

  /// With nothing killed and nothing failing, every run ends or waits for a signal, a time or a child.
  void finish() {
    come_to_rest();
    check_runs();
    read_notices();
    for (const auto& [id, run] : runs_) check_cleanup(run);
    std::set<std::string> parents;
    for (const auto& [id, run] : runs_) {
      if (run.parent && !run.has_ended()) parents.insert(*run.parent);
    }
    for (const auto& [id, run] : runs_) {
      expect(run.status != "running" || (run.items && parents.contains(id)), id + " is stuck at " + run.step);
    }
  }

  void leave_nothing() {
    const auto operate_on_all = [this](const std::string& function) {
      for (const auto& [id, run] : runs_) {
        operate(function, {id});
        rig_.settle();
      }
    };
    operate_on_all("run_cancel");
    finish();
    operate_on_all("run_purge");
    rig_.leave("s", "left");
    rig_.tick(whole_ms(48h));
    rig_.settle();
    CHECK(rig_.redis({"HKEYS", "{queue}:rows"}) == Strings{"meta"});
    rig_.redis({"DEL", "{queue}:meta", "{queue}:rows", "{queue}:run_tallies"});
    for (const std::string& key : rig_.redis({"KEYS", "{queue}*"}))
      expect(key == "{queue}:pins" || key.starts_with("{queue}:policy:"), key + " is left behind");
    expect(rig_.redis({"HVALS", "{queue}:pins"}) == Strings{"1"}, "a run still pins its definition");
  }

  /// How often each thing has happened that the checks are about.
  [[nodiscard]] const ByName<int>& seen() const { return seen_; }

 private:
  struct Killed {};
  struct Held {
    std::string id;
    std::string run;
    std::int64_t cost = 0;
    std::string step;
    std::string handler;
  };
  /// What has followed the ends of one run. A mark is a number that a plain step's job has put into the state.
  struct Cleanup {
    std::vector<std::int64_t> finished;  ///< the marks of the steps that can be undone
    std::vector<std::int64_t> undone;
    std::set<std::string> jobs;
    std::string last_compensation;
    int told = 0;
    int notices = 0;
  };

  void come_to_rest() {
    const auto is_unfinished = [](const std::string& job) {
      return job.starts_with("waiting") || job.starts_with("delayed");
    };
    for (int round = 0;; ++round) {
      expect(round < 2000, "the runs never come to rest");
      rig_.pass(2100);
      const bool moved = Advancer(plain_call()).advance() == Advancer::Found::moves;
      claim();
      if (!moved && held_.empty() && std::ranges::none_of(rig_.listed_jobs(), is_unfinished)) return;
      while (!held_.empty()) report("succeeded");
    }
  }

  void read_notices() {
    for (Strings notices; !(notices = rig_.call("run_failures")).empty();) {
      rig_.call("run_failures_logged", notices);
      for (const std::string& text : notices) {
        const auto notice = decode_json<FailureNotice>(text, UnknownKeys::refuse);
        ++cleanups_[notice.run].notices;
        ++seen_[notice.cause];
      }
    }
  }

  void check_cleanup(const RunView& run) {
    const Cleanup& cleanup = cleanups_[run.id];
    expect(run.status != "failed" || cleanup.notices > 0, run.id + " has failed silently");
    expect(cleanup.told == (limits_of(run.id).on_failure ? cleanup.notices : 0),
           fmt::format("{} has had {} on_failure jobs for {} failures", run.id, cleanup.told, cleanup.notices));
    std::vector<std::int64_t> owed(cleanup.finished.rbegin(), cleanup.finished.rend());
    if (run.status != "failed" && run.status != "cancelled") owed.clear();
    expect(cleanup.undone == owed, fmt::format("{} is {}, and has undone [{}] of [{}]", run.id, run.status,
                                               fmt::join(cleanup.undone, " "), fmt::join(cleanup.finished, " ")));
    expect(!run.compensation || run.compensation->left() == 0, run.id + " has stopped compensating");
    const Strings reply = rig_.try_call("run_inspect", {run.id, "0"}).parts;
    const auto timeline = decode_json<RunDetails>(reply.at(0), UnknownKeys::refuse).timeline;
    for (std::size_t at = 0; at < timeline.size(); ++at) check_route(run, timeline, at);
  }

  void check_route(const RunView& run, const std::vector<EnteredStep>& timeline, std::size_t at) {
    const EnteredStep& entered = timeline[at];
    const StepConfig& step = step_of(run.id, entered.step);
    if (entered.status == "succeeded" && entered.items_failed) {
      expect(entered.items_failed <= step.max_failures.value_or(FailureLimit{}).among(entered.items.value_or(0)),
             run.id + " has passed max_failures");
      ++seen_["tolerated"];
    }
    if (at + 1 == timeline.size()) return;
    const EnteredStep& next = timeline[at + 1];
    const Duration took = (next.at_ms - entered.at_ms) * 1ms;
    expect(entered.status != "failed" || next.step == step.on_error, run.id + " has gone on from a failed step");
    expect(entered.status != "timed_out" || (next.step == step.on_timeout && took >= step.timeout),
           run.id + " has timed out early, or to the wrong step");
    expect(took >= step.sleep.value_or(0s), run.id + " has woken early");
    ++seen_[step.sleep ? "slept" : "left as " + entered.status.value_or("")];
  }

  int below(int bound) { return static_cast<int>(dice_() % static_cast<unsigned>(bound)); }
  bool one_in(int odds) { return below(odds) == 0; }
  std::string some_step() { return fmt::format("s{}", below(step_count)); }
  std::string some_workflow() { return fmt::format("w{}", below(workflow_count)); }
  std::string some_run() {
    return runs_.empty() ? "none" : std::next(runs_.begin(), below(static_cast<int>(runs_.size())))->first;
  }

  std::string at_times(int odds, const std::string& key) { return one_in(odds) ? ", " + key : ""; }

  std::string random_work() {
    std::string job = "handler = 'a', queue = 'steps'" + at_times(2, fmt::format("cost_units = {}", below(4)));
    const std::string tolerance = at_times(2, one_in(2) ? "max_failures = 1" : "max_failures = '67%'");
    switch (below(9)) {
      case 0:
      case 1: return job + ", for_each = 'l', result = 'r'" + tolerance;
      case 2:
      case 3: {
        std::string children = fmt::format("start_workflows = 'l', workflow = '{}'", some_workflow());
        return children += at_times(2, "result = 'r'") + tolerance;
      }
      case 4: {
        std::string wait = one_in(2) ? job + ", " : "";
        wait += fmt::format("on = {{ go = '{}' }}", some_step());
        if (one_in(3)) return wait;
        wait += fmt::format(", timeout = '{}s'", 1 + below(5));
        return wait += at_times(2, fmt::format("on_timeout = '{}'", some_step()));
      }
      case 5: return one_in(2) ? fmt::format("sleep = '{}s'", below(4)) : job;
      default: return job;
    }
  }

  std::string random_step() {
    std::string step = random_work();
    step += at_times(3, fmt::format("on_error = '{}'", some_step()));
    step += at_times(3, "errors = 'e'");
    return step += at_times(4, "compensate = 'undo'");
  }

  std::string random_workflow(int number) {
    std::string toml = fmt::format(
        "[workflows.w{}]\nmax_transitions = {}\nmax_for_each_items = {}\nmax_state_bytes = {}\nmax_cost_units = {}\n"
        "max_started_workflows = {}\nmax_running = {}\ndeadline = '{}s'\n",
        number, 2 + below(12), 1 + below(4), 50 + below(78), below(40), 1 + below(10), 2 + below(12), 10 + below(200));
    toml += one_in(2) ? "on_failure = 'tell'\nsteps = [" : "steps = [";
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
    if (draw < 98)
      return operate("purge", {one_in(2) ? R"({"state":"waiting","queue":"steps"})" : R"({"state":"dead"})"});
    if (draw < 99 && !held_.empty() && held_.front().handler == "a") return operate("cancel", {held_.front().id});
    rig_.pass(below(8000));
  }

  const WorkflowConfig& limits_of(const std::string& run) {
    return rig_.fleet().at("s").config.workflows.at(runs_.at(run).workflow);
  }

  const StepConfig& step_of(const std::string& run, const std::string& name) {
    const auto& steps = limits_of(run).steps;
    return *std::ranges::find(steps, name, &StepConfig::name);
  }

  bool leaves_a_mark(const Held& job) {
    const StepConfig& step = step_of(job.run, job.step);
    return step.handler && !step.for_each && step.compensate;
  }

  void note_cleanup(const Held& job, const std::string& payload) {
    Cleanup& cleanup = cleanups_[job.run];
    const bool is_new = cleanup.jobs.insert(job.id).second;
    if (job.handler == "tell") {
      expect(JsonView::parse(payload)["run"].text() == job.run, "on_failure is told of another run");
      cleanup.told += is_new ? 1 : 0;
      seen_["told"] += is_new ? 1 : 0;
      return;
    }
    const auto is_rival = [&](const Held& other) { return other.run == job.run && other.handler == "undo"; };
    expect(std::ranges::none_of(held_, is_rival) && (is_new || cleanup.last_compensation == job.id),
           job.run + " has two compensations under way");
    cleanup.last_compensation = job.id;
    if (is_new && leaves_a_mark(job)) cleanup.undone.push_back(JsonView::parse(payload)["m"].integer());
    if (cleanup.undone.size() > 1) ++seen_["undone in order"];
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
      Held held{job.id, run, 0, view["step"].text(), view["handler"].text()};
      if (held.handler != "a") {
        note_cleanup(held, job.payload);
        held_.push_back(held);
        continue;
      }
      expect(cleanups_[run].last_compensation.empty(), "a step's job started after a compensation");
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
      held.cost = interrupted_.contains(job.id) ? 0 : cost;
      held_.push_back(held);
      spend(run, held.cost);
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
    std::string output = random_output();
    const bool is_marked = kind == "succeeded" && job->handler == "a" && leaves_a_mark(*job) && output != "oops";
    if (is_marked) output.replace(0, 1, fmt::format(R"({{"m":{}{})", ++marks_, output.size() > 2 ? "," : ""));
    rig_.exchange({}, {{.id = job->id, .kind = kind, .delay = below(2) * 500, .result = output}}, 0);
    // The job may have been cancelled as it ran.
    if (is_marked && JsonView::parse(rig_.call("inspect", {job->id}).at(0))["state"].text() == "succeeded") {
      cleanups_[job->run].finished.push_back(marks_);
    }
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
      expect(run.items_waiting >= 0 || !run.items, id + " counts more items than it has");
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
  ByName<Cleanup> cleanups_;
  ByName<int> seen_;
  std::int64_t marks_ = 0;
  int operations_ = 0;
};

TEST_CASE("No guardrail is passed, each end is cleaned up once and nothing is stuck or left, whatever the steps return",
          "[runs]") {
  const char* asked = std::getenv("QUEUE_RUN_HISTORIES");
  const unsigned histories = asked != nullptr ? static_cast<unsigned>(std::stoi(asked)) : 10;
  Rig rig;
  RunTotals all;
  ByName<int> seen;
  for (unsigned seed = 1; seed <= histories; ++seed) {
    INFO("seed " << seed);
    RunHistory history(rig, seed);
    REQUIRE_NOTHROW(history.play(400));
    REQUIRE_NOTHROW(history.finish());
    const RunTotals totals = parse_run_totals(rig.call("run_totals").at(0));
    for (const auto& [name, count] : totals.trips) all.trips[name] += count;
    all.runs["succeeded"] += totals.runs.at("succeeded");
    REQUIRE_NOTHROW(history.leave_nothing());
    for (const auto& [name, count] : history.seen()) seen[name] += count;
  }
  // Histories that never came near a guardrail would show nothing.
  for (const auto& [name, count] : all.trips) {
    INFO(name);
    CHECK(count > 0);
  }
  CHECK(all.runs["succeeded"] > 0);
  for (const char* name : {"told", "undone in order", "tolerated", "slept", "left as failed", "left as timed_out",
                           "dead_job", "timeout", "child", "ancestor"}) {
    INFO(name);
    CHECK(seen[name] > 0);
  }
}

}  // namespace
}  // namespace queue::rig
