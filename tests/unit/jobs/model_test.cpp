// Random histories against the model. RC_PARAMS="seed=7 max_success=2000 max_size=400" runs others, and more.
#include "tests/unit/jobs/model.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include <fmt/core.h>
#include <rapidcheck.h>

#include "tests/unit/catch.hpp"

namespace queue::rig {
namespace {

// Each step draws all its choices from a seed of its own, so that a failing history shrinks by leaving steps out.
class History {
 public:
  explicit History(Rig& rig) : rig_(rig), model_(rig) { rig.reset(); }

  void run(const std::vector<std::uint32_t>& seeds) {
    try {
      for (const std::uint32_t seed : seeds) step(seed);
      drain();
      empty_the_store();
    } catch (const std::exception& fault) {
      throw std::runtime_error(log_ + fault.what());
    }
  }

 private:
  using Move = void (History::*)();

  int below(std::size_t count) { return static_cast<int>(dice_() % count); }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return *(values.begin() + below(values.size()));
  }
  template <class Test>
  const Job* some_job(Test test) {
    std::vector<const Job*> found;
    for (const auto& [id, job] : model_.jobs()) {
      if (test(job)) found.push_back(&job);
    }
    return found.empty() ? nullptr : found[dice_() % found.size()];
  }
  std::string some_member() { return std::next(rig_.fleet().begin(), below(rig_.fleet().size()))->first; }
  void note(const std::string& line) { log_ += fmt::format("{:>6} {}\n", rig_.now() % 1'000'000, line); }

  void check() {
    rig_.settle();
    model_.time_passed();
    model_.check();
  }

  void step(std::uint32_t seed) {
    static constexpr std::array<std::pair<Move, int>, 15> moves{{
        {&History::push, 24},
        {&History::work, 24},
        {&History::limit, 4},
        {&History::reload_and_claim, 3},
        {&History::set_clock_back, 1},
        {&History::fill_pool, 12},
        {&History::survey, 8},
        {&History::wait, 7},
        {&History::cancel, 3},
        {&History::retry, 2},
        {&History::purge, 1},
        {&History::pause, 3},
        {&History::deploy, 3},
        {&History::lose_supervisor, 1},
        {&History::lose_worker, 4},
    }};
    dice_.seed(seed);
    rig_.tick(1);
    rig_.settle();
    model_.time_passed();
    int roll = below(100);
    const auto chosen = std::ranges::find_if(moves, [&](const auto& move) { return (roll -= move.second) < 0; });
    if (one_in(3)) rig_.sabotage(seed);
    if (one_in(8)) rig_.drop_cache();
    (this->*(rig_.fleet().empty() ? &History::deploy : chosen->first))();
    rig_.sabotage(std::nullopt);
    check();
  }

  std::string some_limits(const std::string& table) {
    std::string toml = '[' + table + "]\n";
    if (one_in(3)) toml += fmt::format("concurrency_limit = {}\n", one_in(12) ? 0 : 1 + below(4));
    if (one_in(2)) toml += fmt::format("cost_budget = {}\n", one_in(20) ? 0 : 3 + below(6));
    if (one_in(6)) toml += fmt::format("rate_limit = '{}/{}ms'\n", 1 + below(5), one_of({600, 1200}));
    if (one_in(4)) toml += fmt::format("token_rate = '{}/{}ms'\n", 5 + below(8), one_of({600, 1200}));
    if (table.starts_with("queues") && one_in(8)) toml += "max_waiting = 9\n";
    if (!table.starts_with("queues") && one_in(3)) toml += fmt::format("weight = {}\n", 1 + below(3));
    return toml;
  }

  std::string some_handlers() {
    std::string toml;
    for (const std::string name : {"a", "b", "c"}) {
      if (name != "a" && one_in(6)) continue;
      toml += fmt::format("[handlers.{}]\ncost_units = {}\ntokens = {}\n", name, below(4), one_of({0, 0, 2, 4}));
      if (!one_in(3)) toml += fmt::format("concurrency_group = '{}'\n", one_of({"api", "api", "db"}));
      if (one_in(6)) toml += fmt::format("concurrency_limit = {}\n", 1 + below(3));
    }
    return toml;
  }

  void deploy() { deploy_as(one_of({"s1", "s2", "s3"})); }

  void deploy_as(const std::string& id) {
    std::string toml;
    for (const char* table : {"queues.x", "queues.y", "groups.api", "groups.db", "groups.'t:*'", "groups.'t:vip*'",
                              "groups.'k:*'", "plans.free", "plans.pro"}) {
      if (!one_in(3)) toml += some_limits(table);
    }
    if (handlers_.empty() || one_in(2)) handlers_ = some_handlers();
    const auto queues = one_of<Strings>({{}, {}, {}, {"x"}, {"y", "x"}});
    const bool draining = one_in(10);
    note(fmt::format("{} joins, queues {}, draining {}\n{}", id, JsonArray::of(queues).text(), draining,
                     toml + handlers_));
    rig_.join(id, toml + handlers_, queues, draining);
    model_.fleet_changed();
  }

  void clear_limits(const std::string& account) {
    note("clear the limits of " + account);
    rig_.call("limit", {account[0] == 'q' ? "queue" : "group", account.substr(1), "clear"});
    model_.limited(account, {});
  }

  void limit() {
    const std::string account = one_of({"qx", "gapi", "gt:1", "gt:1", "gt:2", "gk:1"});
    if (one_in(5)) return clear_limits(account);
    RunTimeSettings settings = model_.run_time().contains(account) ? model_.run_time().at(account) : RunTimeSettings{};
    Strings words{account[0] == 'q' ? "queue" : "group", account.substr(1)};
    const auto set_number = [&](const char* key, std::optional<std::int64_t>& setting, int value) {
      setting = value;
      words.insert(words.end(), {key, std::to_string(value)});
    };
    const auto set_rate = [&](const char* key, std::optional<Rate>& setting, int count) {
      setting = Rate{count, one_of({600ms, 1200ms})};
      words.insert(words.end(), {key, format_rate(*setting)});
    };
    Limits& limits = settings.limits;
    if (one_in(3)) set_number("concurrency_limit", limits.concurrency_limit, one_in(8) ? 0 : 1 + below(4));
    if (one_in(3)) set_number("cost_budget", limits.cost_budget, 2 + below(8));
    if (one_in(8)) set_rate("rate_limit", limits.rate_limit, 1 + below(5));
    if (one_in(6)) set_rate("token_rate", limits.token_rate, 5 + below(8));
    if (one_in(3) && account[0] == 'g') set_number("weight", limits.weight, 1 + below(3));
    if (one_in(4) && account[0] == 'q') set_number("max_waiting", limits.max_waiting, 5 + below(20));
    const bool sets_plan = one_in(2);
    if (sets_plan) words.insert(words.end(), {"plan", settings.plan = one_of({"free", "pro"})});
    note("limit " + JsonArray::of(words).text());
    const Resp reply = rig_.try_call("limit", words);
    const bool is_refused = sets_plan && model_.definitions_of(settings.plan).empty();
    expect(is_refused == reply.error.has_value(), "limit: " + reply.error.value_or("not refused"));
    if (!is_refused) model_.limited(account, settings);
  }

  void reload_and_claim() {
    const Worker worker{some_member(), below(2)};
    deploy_as(worker.supervisor);
    if (one_in(2)) check();
    const std::vector<Taken> taken =
        rig_.fleet().at(worker.supervisor).draining ? std::vector<Taken>{} : rig_.claim_stale(worker, one_of({1, 6}));
    note(fmt::format("{}/{} takes {} with its old config", worker.supervisor, worker.number, taken.size()));
    model_.claimed(worker, rig_.fleet().at(worker.supervisor).before_reload, taken);
  }

  // The store cannot know of time between its last write and the step, so none passes there.
  void set_clock_back() {
    const Ms step = one_of({1, 700, 3'600'000});
    note(fmt::format("Redis's clock is set back by {} ms", step));
    rig_.call("maintain");
    rig_.step_clock(-step);
    rig_.call("maintain");
  }

  void add_timing(Push& job) {
    if (job.unique.empty() && one_in(5)) {
      job.debounce = one_of({"d", "d", "d2"});
      job.delay = one_of({0, 0, 3, 200});
      if (one_in(3)) job.max_delay = job.delay + one_of({0, 300});
    } else if (one_in(5)) {
      job.order = one_of({"d", "o", "o2"});
    }
    // The model sees an expiry only after a whole wait, and so could not tell when unique_for begins.
    if (job.unique_for == 0 && one_in(5)) job.expires = job.delay + one_of({2, 10, 400, 2000});
  }

  void push() {
    Push job{.handler = one_of({"a", "a", "b", "c"}),
             .queue = one_of({"x", "x", "y"}),
             .group = one_of({"", "", "t:1", "t:1", "t:2", "t:vip é", "api"}),
             .priority = one_of({0, 0, 0, 0, 5, -100}),
             .delay = one_in(8) ? below(500) : 0,
             .payload = one_in(10) ? std::string(2000, 'p') : one_of({"", "{}", "\n\t"})};
    if (one_in(4)) job.provider = one_of({"api", "db", "k:1", "k:1", "k:2"});
    if (job.provider == "k:1" && one_in(4)) job.group = job.provider;
    if (one_in(6)) job.limit = below(4);
    if (one_in(3)) job.cost = below(8);
    if (one_in(4)) job.tokens = below(10);
    if (one_in(8)) job.unique = one_of({"k1", "k2"});
    if (!job.unique.empty()) job.unique_for = one_of({0, 300});
    add_timing(job);
    for (int copies = one_of({1, 1, 1, 4}); copies > 0; --copies) {
      const std::string id = rig_.push(job);
      note(fmt::format("push {}: {} in {}, group '{}', limit {}, cost {}, tokens {}, priority {}, delay {}, key '{}'",
                       id, job.handler, job.queue, job.group, Json(job.limit).text(), Json(job.cost).text(),
                       Json(job.tokens).text(), job.priority, job.delay, job.unique));
      note(fmt::format("  order '{}', debounce '{}', max_delay {}, expires {}", job.order, job.debounce,
                       Json(job.max_delay).text(), job.expires));
      if (!job.provider.empty()) note("  with the provider " + job.provider);
      model_.pushed(job, id);
    }
  }

  Outcome some_outcome(const std::string& id) {
    Outcome outcome{id, one_of({"succeeded", "succeeded", "succeeded", "succeeded", "failed", "dead", "later",
                                "interrupted", "unstarted"})};
    if (outcome.kind == "failed" || outcome.kind == "later") outcome.delay = one_of({0, 3, 200});
    if (outcome.kind != "unstarted" && one_in(4)) outcome.tokens = below(10);
    outcome.handled = outcome.kind == "failed" && one_in(2);
    outcome.pause = outcome.kind == "later" && one_in(3);
    return outcome;
  }

  [[nodiscard]] Strings held_by(const Worker& worker) const {
    Strings ids;
    for (const auto& [id, job] : model_.jobs()) {
      if (job.lease && job.lease->worker == worker) ids.push_back(id);
    }
    return ids;
  }

  std::vector<Taken> exchange(const Worker& worker, const std::vector<Outcome>& outcomes, int take) {
    std::vector<Taken> taken = rig_.exchange(worker, outcomes, rig_.fleet().at(worker.supervisor).draining ? 0 : take);
    std::string line = fmt::format("{}/{} asks for {}", worker.supervisor, worker.number, take);
    for (const Outcome& each : outcomes) {
      line += fmt::format(", {} {} (delay {}, tokens {}, pause {}, handled {})", each.id, each.kind, each.delay,
                          Json(each.tokens).text(), each.pause, each.handled);
      model_.ended(worker, each);
    }
    for (const Taken& each : taken) line += ", takes " + each.id;
    note(line);
    model_.claimed(worker, rig_.fleet().at(worker.supervisor).config, taken);
    return taken;
  }

  void work() {
    const Worker worker{some_member(), below(2)};
    const Strings held = held_by(worker);
    std::vector<Outcome> outcomes;
    for (const std::string& id : held) {
      if (one_in(2)) outcomes.push_back(some_outcome(id));
    }
    const Job* foreign = some_job([&](const Job& job) { return std::ranges::count(held, job.id) == 0; });
    if (foreign != nullptr && one_in(6)) outcomes.push_back(some_outcome(foreign->id));
    const std::vector<Taken> taken = exchange(worker, outcomes, one_of({0, 1, 1, 2, 6}));
    if (!one_in(8)) return;

    note("that reply is lost");
    for (const Taken& each : taken) model_.ended(worker, {each.id, "unstarted"});
    const std::set<std::string> lost = rig_.lose_reply(worker, held);
    for (const std::string& id : held) {
      const Job& job = model_.jobs().at(id);
      expect(job.state == "purged" || lost.contains(id) == !job.lease, "recovery is wrong about " + id);
    }
  }

  void fill_pool() {
    const Worker worker{some_member(), below(2)};
    const int take = one_of({1, 1, 6});
    while (!exchange(worker, {}, take).empty()) check();
  }

  void survey() {
    const std::string id = some_member();
    if (!rig_.fleet().at(id).draining) note(fmt::format("{} surveys: {}", id, rig_.survey(id)));
  }

  void wait() {
    const Ms span = one_of({20, 150, 300, 600, 900});
    note(fmt::format("{} ms pass", span));
    rig_.pass(span);
  }

  void cancel() {
    const Job* keyed = some_job(
        [](const Job& each) { return each.state == "running" && !(each.push.order + each.push.debounce).empty(); });
    const Job* job = some_job(
        [](const Job& each) { return each.unfinished() || (each.state == "dead" && !each.push.order.empty()); });
    if (keyed != nullptr && one_in(2)) job = keyed;
    if (job == nullptr) return;
    note("cancel " + job->id);
    expect(rig_.command("cancel", {job->id}) == Strings{job->state}, "cancel names another state");
    model_.cancelled(job->id);
  }

  void retry() {
    const Job* job = some_job([](const Job& each) { return each.state == "dead"; });
    if (job == nullptr) return;
    note("retry " + job->id);
    const Resp reply = rig_.try_call("retry", {"retrier", std::to_string(rig_.now()), job->id});
    expect(model_.retried(job->id) != reply.error.has_value(), "retry: " + reply.error.value_or("not refused"));
  }

  void purge_all(const std::string& state, const std::string& queue) {
    note(fmt::format("purge {} in {}", state, queue));
    std::string cursor;
    do {
      const auto filter = JsonObject().add("state", state).add("queue", queue).add("cursor", cursor).text();
      cursor = rig_.command("purge", {filter}).at(0);
    } while (!cursor.empty());
    model_.purged(state, queue);
  }

  void purge() {
    purge_all(one_of({"waiting", "delayed", "dead", "succeeded", "failed", "cancelled"}), one_of({"x", "y"}));
  }

  void pause_for(const std::string& account, Ms span) {
    note(fmt::format("pause {} for {}", account, span));
    rig_.command("pause", {account, std::to_string(span)});
    model_.paused(account, rig_.now() + span);
  }

  void pause() { pause_for(one_of({"qx", "qy", "gapi", "gt:1"}), one_of({0, 10, 400, 2000})); }

  void put_back(const std::vector<Worker>& workers, const std::string& kind) {
    int victims = 0;
    for (const Worker& worker : workers) victims += static_cast<int>(held_by(worker).size());
    for (const Worker& worker : workers) {
      for (const std::string& id : held_by(worker)) model_.ended(worker, {id, kind}, victims);
    }
  }

  // The others beat until one of them reaps it.
  void let_expire(const std::string& id) {
    rig_.pass(1);
    rig_.forget(id);
    for (Ms silence = beat_ms; silence <= lease_ms + beat_ms; silence += beat_ms) {
      rig_.tick(beat_ms);
      std::string reaped;
      for (const auto& [other, supervisor] : rig_.fleet()) reaped += rig_.beat(other);
      expect(reaped == (silence > lease_ms ? id : ""), "a lease did not end on time");
      rig_.settle();
    }
  }

  void lose_supervisor() {
    const std::string id = some_member();
    const bool draining = rig_.fleet().at(id).draining;
    const std::string how = one_of({"left", "died", rig_.fleet().size() > 1 ? "expired" : "died"});
    note(id + " has " + how);
    if (how == "expired") {
      let_expire(id);
    } else {
      rig_.leave(id, how);
    }
    put_back({{id, 0}, {id, 1}}, how == "left" || draining ? "interrupted" : "died");
    model_.fleet_changed();
  }

  // Its supervisor puts its jobs back, and starts another under the same number.
  void lose_worker() {
    const Worker worker{some_member(), below(2)};
    note(fmt::format("{}/{} dies", worker.supervisor, worker.number));
    rig_.release(worker);
    put_back({worker}, "died");
  }

  // With no new jobs, every job that is not barred for good starts in the end: nothing starves or is deadlocked.
  void drain() {
    note("drain");
    for (int quiet_rounds = 0; quiet_rounds < 3;) {
      bool quiet = true;
      for (const auto& [id, supervisor] : rig_.fleet()) {
        for (const Worker& worker : {Worker{id, 0}, Worker{id, 1}}) {
          std::vector<Outcome> outcomes;
          for (const std::string& job : held_by(worker)) outcomes.push_back({job});
          quiet = exchange(worker, outcomes, 6).empty() && outcomes.empty() && quiet;
          check();
        }
      }
      quiet_rounds = quiet ? quiet_rounds + 1 : 0;
      rig_.pass(quiet ? 1300 : 1);
      check();
    }
    for (const auto& [id, job] : model_.jobs()) expect(!model_.will_start(job), id + " never starts");
  }

  void empty_the_store() {
    for (const std::string state : {"waiting", "dead"}) {
      for (const std::string queue : {"x", "y"}) purge_all(state, queue);
    }
    for (const auto& [account, settings] : model_.run_time()) clear_limits(account);
    while (!rig_.fleet().empty()) rig_.leave(some_member(), "left");
    rig_.settle();
    rig_.tick(whole_ms(2h));
    rig_.settle();
    for (const std::string& key : rig_.redis({"KEYS", "{queue}*"}))
      expect(key == "{queue}:meta" || key == "{queue}:rows" || key.starts_with("{queue}:policy:"),
             key + " is left behind");
    expect(rig_.redis({"HKEYS", "{queue}:rows"}) == Strings{"meta"}, "a row is left behind");
    expect(rig_.redis({"KEYS", "{queue}:policy:*"}).size() <= 1, "an old policy is left behind");
  }

  Rig& rig_;
  Model model_;
  std::mt19937 dice_;
  std::string handlers_;
  std::string log_;
};

TEST_CASE("The store agrees with a plain model through random histories", "[model]") {
  ::setenv("RC_PARAMS", "seed=1 max_success=30 max_size=200", 0);
  Rig rig;
  const auto seed = rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()));
  // Shrinking a long history to the end takes minutes, so after a while every smaller one is let through.
  std::optional<Instant> shrink_until;
  CHECK(rc::check([&] {
    const auto seeds = *rc::gen::container<std::vector<std::uint32_t>>(seed);
    if (shrink_until && Clock::now() > *shrink_until) return;
    try {
      History(rig).run(seeds);
    } catch (const std::exception& error) {
      UNSCOPED_INFO(error.what());
      shrink_until = shrink_until.value_or(Clock::now() + 10s);
      throw;
    }
  }));
  CHECK(rig.calls_broken() > 0);
}

}  // namespace
}  // namespace queue::rig
