// How each event moves the model's jobs, and the comparison with the store.
#include "tests/unit/jobs/model.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace queue::rig {
namespace {

constexpr int sole_deaths_before_dead = 5;

Reservations reservations_in(const JsonView& accounts) {
  Reservations all;
  for (const auto& [id, account] : accounts.members()) {
    for (const JsonView& each : account["reservations"].elements())
      all.push_back({id, each["job"].text(), each["priority"].count(), each["number"].integer(), each["cost"].integer(),
                     each["slot"].truth()});
  }
  return all;
}

}  // namespace

const Job* Model::unique_holder(const std::string& key) const {
  if (!last_with_key_.contains(key)) return nullptr;
  const Job& job = jobs_.at(last_with_key_.at(key));
  return job.unfinished() || rig_.now() < job.ended_at + job.push.unique_for ? &job : nullptr;
}

void Model::enqueue(Job& job, Ms delay) {
  job.state = delay > 0 ? "delayed" : "waiting";
  job.due = rig_.now() + delay;
  job.in_line_since = std::ssize(batches_);
}

void Model::finish(Job& job, const std::string& state) {
  job.state = state;
  job.ended_at = rig_.now();
}

void Model::pushed(const Push& push, const std::string& id) {
  if (const Job* holder = unique_holder(push.unique)) return expect(id == holder->id, "a unique key was taken twice");
  if (debounced(push, id)) return;
  const auto in_queue = std::ranges::count_if(jobs_, [&](const auto& entry) {
    return entry.second.push.queue == push.queue && entry.second.unfinished() && entry.second.state != "running";
  });
  const bool full = std::ranges::any_of(limits_of("q" + push.queue), [&](const Limits& limits) {
    return limits.max_waiting && in_queue >= *limits.max_waiting;
  });
  expect(full == id.empty(), full ? "max_waiting was passed" : "a push was refused");
  if (full) return;
  expect(jobs_.empty() || id > jobs_.rbegin()->first, "a new job has an old id");
  Job& job = jobs_[id] = {.id = id, .push = push, .pushed_at = rig_.now()};
  enqueue(job, push.delay);
  set_deadline(job, push);
  if (!push.unique.empty()) last_with_key_[push.unique] = id;
}

void Model::ended(const Worker& worker, const Outcome& outcome, int victims) {
  Job& job = jobs_.at(outcome.id);
  if (!job.lease || job.lease->worker != worker) return;
  const Lease lease = *std::exchange(job.lease, std::nullopt);
  const auto is_its = [&](const Start& start) { return start.job == job.id && start.at == lease.at; };
  for (Start& start : starts_) {
    if (is_its(start)) start.tokens = outcome.tokens.value_or(start.tokens);
  }
  if (outcome.kind == "unstarted") std::erase_if(starts_, is_its);
  if (outcome.pause) {
    Ms& until = paused_until_[lease.needs.provider];
    until = std::max(until, rig_.now() + outcome.delay + 1);
  }
  if (job.state != "running") return;
  if (outcome.handled) ++failed_;
  if (outcome.kind == "succeeded" || outcome.kind == "dead" || outcome.handled) return finish(job, outcome.kind);
  if (outcome.kind == "failed" || outcome.kind == "later") job.suspects.reset();
  enqueue(job, outcome.delay);
  if (outcome.kind == "died") blame(job, victims);
  if (outcome.kind != "unstarted") job.has_started = true;
  expire_if_due(job);
}

void Model::blame(Job& job, int victims) {
  ++job.deaths;
  if (victims == 1 && ++job.sole_deaths == sole_deaths_before_dead) finish(job, "dead");
  if (victims == 1) return;
  if (job.deaths > 1) job.suspects = (std::min(job.suspects.value_or(victims), victims) + 1) / 2;
}

void Model::check_suspects(const std::string& supervisor) const {
  std::multiset<int> allowed;
  for (const auto& [id, job] : jobs_) {
    if (job.suspects && job.lease && job.lease->worker.supervisor == supervisor) allowed.insert(*job.suspects);
  }
  expect(allowed.empty() || std::ssize(allowed) <= *allowed.begin(), supervisor + " has too many suspects");
}

void Model::start(Job& job, const Lease& lease) {
  for (const std::string& account : lease.needs.accounts) {
    std::set<Ms> windows;
    for (const Limits& limits : limits_of(account)) {
      for (const auto& rate : {limits.rate_limit, limits.token_rate}) {
        if (rate) windows.insert(whole_ms(rate->window));
      }
    }
    for (Start& earlier : starts_) {
      if (earlier.account == account) std::erase_if(earlier.windows, [&](Ms each) { return !windows.contains(each); });
    }
    if (!windows.empty()) starts_.push_back({account, job.id, lease.at, lease.needs.tokens, windows});
  }
  job.state = "running";
  job.lease = lease;
}

void Model::claimed(const Worker& worker, const Config& config, const std::vector<Taken>& taken) {
  if (taken.empty()) return;
  Supervisor supervisor = rig_.fleet().at(worker.supervisor);
  supervisor.config = config;
  const Reservations after = reservations_in(rig_.accounts());
  for (const Taken& each : taken) {
    Job& job = jobs_.at(each.id);
    expect(job.state == "waiting" && !job.lease, job.id + " was claimed while " + job.state);
    expect(!is_held(job), job.id + " passed an earlier job of its key");
    expect(!has_expired(job), job.id + " started after it had expired");
    expect(serves(supervisor, job.push), job.id + " went to a supervisor that does not run it");
    expect(each.payload == job.push.payload, job.id + " came with another payload");
    const HandlerConfig& handler = config.handlers.at(job.push.handler);
    expect(is_in_force(handler), job.id + " was claimed under a definition that is not in force");
    const Needs needs = needs_of(job.push, handler);
    expect(fits(job, needs, Duty::may), job.id + " started past a limit");
    check_reservations_kept(job, needs, after);
    check_order(job, supervisor, after, each);
    if (each.leads_batch) batches_.push_back(job.push);
    start(job, {worker, needs, rig_.now()});
  }
  check_suspects(worker.supervisor);
}

void Model::cancelled(const std::string& id) {
  Job& job = jobs_.at(id);
  if (job.unfinished()) job.ended_at = rig_.now();
  job.state = "cancelled";
}

void Model::purged(const std::string& state, const std::string& queue) {
  for (auto& [id, job] : jobs_) {
    if (job.state != state || job.push.queue != queue) continue;
    if (job.unfinished()) last_with_key_.erase(job.push.unique);
    job.state = "purged";
  }
}

bool Model::retried(const std::string& id) {
  Job& job = jobs_.at(id);
  const Job* holder = unique_holder(job.push.unique);
  if (job.state != "dead" || (holder != nullptr && holder->unfinished()) || !may_start_again(job)) return false;
  if (!job.push.unique.empty()) last_with_key_[job.push.unique] = id;
  job.deaths = job.sole_deaths = 0;
  job.has_started = false;
  job.suspects.reset();
  enqueue(job, 0);
  return true;
}

void Model::limited(const std::string& account, const RunTimeSettings& settings) {
  run_time_[account] = settings;
  for (auto& [id, job] : jobs_) job.in_line_since = std::ssize(batches_);  // it may be back from waiting aside
}

void Model::fleet_changed() {
  if (rig_.fleet().empty()) return;
  in_force_.clear();
  std::set<std::string> groupings;
  for (const auto& [id, supervisor] : rig_.fleet()) {
    in_force_.push_back(supervisor.config);
    for (const auto& [plan, limits] : supervisor.config.plans) last_plans_[plan] = limits;
    std::string grouping;
    for (const auto& [name, handler] : supervisor.config.handlers) {
      if (handler.concurrency_group) grouping += name + ':' + *handler.concurrency_group + ' ';
    }
    groupings.insert(grouping);
  }
  const bool regrouped = !std::ranges::includes(std::exchange(groupings_, groupings), groupings);
  for (auto& [id, job] : jobs_) {
    job.in_line_since = std::ssize(batches_);  // it may be back from waiting aside
    if (!job.lease || !regrouped) continue;
    Strings& charged = job.lease->needs.accounts;
    for (const Needs& needs : all_needs(job)) {
      if (std::ranges::count(charged, needs.provider) == 0) charged.push_back(needs.provider);
    }
  }
}

void Model::time_passed() {
  for (auto& [id, job] : jobs_) {
    if (job.state == "delayed" && job.due < rig_.now()) enqueue(job, 0);
    if (job.state == "waiting" && is_held(job)) job.in_line_since = std::ssize(batches_);
    expire_if_due(job);
  }
}

void Model::check_states() {
  std::multiset<std::string> expected;
  std::map<std::string, int> counts;
  for (const auto& [id, job] : jobs_) {
    if (job.state != "purged") expected.insert(job.state + ' ' + id);
    ++counts[job.state];
  }
  for (const std::string& listed : rig_.listed_jobs()) expect(expected.erase(listed) == 1, "the store has " + listed);
  if (!expected.empty()) throw std::runtime_error("the store lacks " + *expected.begin());
  const JsonView counted = JsonView::parse(rig_.call("status").at(0))["jobs"];
  for (const std::string state : {"waiting", "delayed", "running", "dead", "cancelled"})
    expect(counted[state].count() == counts[state], "the count of " + state + " jobs is wrong");
  expect(counted["failed"].count() == failed_, "the count of failed jobs is wrong");
}

void Model::check_usage(const JsonView& accounts) const {
  std::set<std::string> ids;
  std::map<std::string, int> waiting;
  for (const auto& [id, account] : accounts.members()) ids.insert(id);
  for (const auto& [id, job] : jobs_) {
    if (job.lease) ids.insert(job.lease->needs.accounts.begin(), job.lease->needs.accounts.end());
    if (job.state != "waiting") continue;
    for (const std::string& account : {"q" + job.push.queue, "h" + job.push.handler, "g" + job.push.group})
      ++waiting[account];
    if (job.push.provider != job.push.group) ++waiting["g" + job.push.provider];
  }
  waiting.erase("g");
  for (const auto& [id, count] : waiting) ids.insert(id);
  for (const std::string& id : ids) {
    const auto [running, cost] = usage(id);
    const JsonView account = accounts[id];
    expect(account["running"].integer() == running && account["cost"].integer() == cost &&
               account["waiting"].count() == waiting[id],
           fmt::format("{} should have {} running, of cost {}, and {} waiting", id, running, cost, waiting[id]));
  }
}

void Model::check() {
  for (const std::string& fault : rig_.cache_faults()) expect(false, "the cache differs from Redis in " + fault);
  check_states();
  const JsonView accounts = rig_.accounts();
  check_usage(accounts);
  reservations_ = reservations_in(accounts);
  for (const Reservation& reservation : reservations_) {
    const Job& job = jobs_.at(reservation.job);
    const bool served =
        std::ranges::any_of(rig_.fleet(), [&](const auto& member) { return serves(member.second, job.push); });
    const bool open = std::ranges::any_of(all_needs(job), [&](const Needs& needs) { return !closed(job, needs); });
    expect(job.state == "waiting" && served && open && !is_held(job),
           job.id + " cannot start, but reserves in " + reservation.account);
  }
  for (const auto& [name, supervisor] : rig_.fleet()) {
    if (!supervisor.asleep || supervisor.on_standby) continue;
    for (const auto& [id, job] : jobs_) {
      if (must_start(job, supervisor, reservations_))
        throw std::runtime_error(id + " could start, but " + name + " found nothing and has had no hint");
    }
  }
}

}  // namespace queue::rig
