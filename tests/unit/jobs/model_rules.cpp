// What may start, what must, and in which order.
#include <algorithm>
#include <tuple>

#include "tests/unit/jobs/model.hpp"

namespace queue::rig {
namespace {

constexpr std::int64_t unlimited = std::int64_t{1} << 60;
constexpr Ms rate_slack_ms = 22;  ///< a sixtieth of the longest window in the test, and the clock's rounding

const Limits* group_entry(const Config& config, const std::string& name) {
  if (const auto exact = config.groups.find(name); exact != config.groups.end()) return &exact->second;
  for (std::size_t length = name.size() + 1; length-- > 0;) {
    const auto entry = config.groups.find(name.substr(0, length) + '*');
    if (entry != config.groups.end()) return &entry->second;
  }
  return nullptr;
}

std::string provider_of(const HandlerConfig& handler) {
  return handler.concurrency_group ? "g" + *handler.concurrency_group : "h" + handler.name;
}

Limits laid_over(const Limits& upper, Limits lower) {
  for (const auto key : {&Limits::concurrency_limit, &Limits::cost_budget, &Limits::max_waiting, &Limits::weight}) {
    if (upper.*key) lower.*key = upper.*key;
  }
  for (const auto key : {&Limits::rate_limit, &Limits::token_rate}) {
    if (upper.*key) lower.*key = upper.*key;
  }
  return lower;
}

bool is_provider(const std::string& account) { return account == "gapi" || account == "gdb"; }

// Jobs that differ in any of this wait apart, and do not stand in each other's way.
auto line_of(const Push& push) {
  const auto kind = [](const std::optional<std::int64_t>& figure) { return figure ? *figure > 0 ? 2 : 1 : 0; };
  return std::tuple(std::tie(push.queue, push.handler, push.group, push.provider, push.limit, push.priority),
                    kind(push.cost), kind(push.tokens));
}

bool outranks(const Reservation& reservation, const Job& job, const Reservations& all) {
  if (reservation.priority != job.push.priority) return reservation.priority > job.push.priority;
  const auto own = std::ranges::find(all, job.id, &Reservation::job);
  return own == all.end() || reservation.number < own->number;
}

}  // namespace

Needs Model::needs_of(const Push& push, const HandlerConfig& handler) const {
  Needs needs{.accounts = {"q" + push.queue, "h" + push.handler},
              .provider = push.provider.empty() ? provider_of(handler) : "g" + push.provider,
              .cost = push.cost.value_or(handler.cost_units),
              .tokens = push.tokens.value_or(handler.tokens)};
  needs.owner = push.group.empty() ? needs.provider : "g" + push.group;
  Strings accounts{needs.provider, needs.owner};
  for (const Config& config : in_force_) {
    if (push.provider.empty() && config.handlers.contains(push.handler))
      accounts.push_back(provider_of(config.handlers.at(push.handler)));
  }
  for (const std::string& account : accounts) {
    if (std::ranges::count(needs.accounts, account) == 0) needs.accounts.push_back(account);
  }
  return needs;
}

bool Model::is_in_force(const HandlerConfig& handler) const {
  const auto charges = [](const HandlerConfig& each) {
    return std::tie(each.concurrency_group, each.cost_units, each.tokens);
  };
  return std::ranges::any_of(in_force_, [&](const Config& config) {
    return config.handlers.contains(handler.name) && charges(config.handlers.at(handler.name)) == charges(handler);
  });
}

bool serves(const Supervisor& supervisor, const Push& push) {
  return !supervisor.draining && supervisor.config.handlers.contains(push.handler) &&
         (supervisor.queues.empty() || std::ranges::count(supervisor.queues, push.queue) > 0);
}

std::vector<Limits> Model::definitions_of(const std::string& plan) const {
  std::vector<Limits> all;
  for (const Config& config : in_force_) {
    if (config.plans.contains(plan)) all.push_back(config.plans.at(plan));
  }
  return all;
}

std::vector<Limits> Model::limits_of(const std::string& account) const {
  std::vector<Limits> all;
  const std::string name = account.substr(1);
  const RunTimeSettings own = run_time_.contains(account) ? run_time_.at(account) : RunTimeSettings{};
  for (const Config& config : in_force_) {
    Limits entry;
    if (account[0] == 'q' && config.queues.contains(name)) entry = config.queues.at(name);
    if (const Limits* found = account[0] == 'g' ? group_entry(config, name) : nullptr) entry = *found;
    for (const auto& [handler_name, handler] : config.handlers) {
      if (handler.concurrency_limit && provider_of(handler) == account)
        entry.concurrency_limit = std::min(*handler.concurrency_limit, entry.concurrency_limit.value_or(unlimited));
    }
    auto plans = config.plans.contains(own.plan) ? std::vector{config.plans.at(own.plan)} : definitions_of(own.plan);
    if (plans.empty()) plans.push_back(own.plan.empty() ? Limits{} : last_plans_.at(own.plan));
    for (const Limits& plan : plans) all.push_back(laid_over(own.limits, laid_over(plan, entry)));
  }
  return all;
}

std::vector<Needs> Model::all_needs(const Job& job) const {
  std::vector<Needs> all;
  for (const Config& config : in_force_) {
    const auto handler = config.handlers.find(job.push.handler);
    if (handler != config.handlers.end()) all.push_back(needs_of(job.push, handler->second));
  }
  return all;
}

std::pair<std::int64_t, std::int64_t> Model::usage(const std::string& account) const {
  std::pair<std::int64_t, std::int64_t> running_and_cost;
  for (const auto& [id, job] : jobs_) {
    if (!job.lease || std::ranges::count(job.lease->needs.accounts, account) == 0) continue;
    running_and_cost.first += 1;
    running_and_cost.second += job.lease->needs.cost;
  }
  return running_and_cost;
}

bool Model::rate_admits(const std::string& account, const Limits& limits, const Needs& needs, Duty duty) const {
  const auto admits = [&](const std::optional<Rate>& rate, bool of_tokens) {
    std::int64_t needed = of_tokens ? needs.tokens : 1;
    if (!rate || needed == 0) return true;
    const Ms window = whole_ms(rate->window);
    for (const Start& start : starts_) {
      const Ms age = rig_.now() - start.at;
      const bool counts =
          duty == Duty::may ? age <= window && start.windows.contains(window) : age <= window + rate_slack_ms;
      // A handler's move from one of these groups to the other can pass for a renaming, which keeps the window.
      const bool is_inherited = duty == Duty::must && is_provider(account) && is_provider(start.account);
      if (!counts || (start.account != account && !is_inherited)) continue;
      // The store may be spreading its starts; tests/unit/jobs/pace_test.cpp holds it to its pace.
      if (duty == Duty::must) return false;
      needed += of_tokens ? start.tokens : 1;
    }
    return needed <= rate->count;
  };
  return admits(limits.rate_limit, false) && admits(limits.token_rate, true);
}

bool Model::oversized(const Needs& needs) const {
  for (const std::string& account : needs.accounts) {
    for (const Limits& limits : limits_of(account)) {
      if (needs.cost > limits.cost_budget.value_or(unlimited)) return true;
      if (limits.token_rate && needs.tokens > limits.token_rate->count) return true;
    }
  }
  return false;
}

bool Model::closed(const Job& job, const Needs& needs) const {
  for (const std::string& account : needs.accounts) {
    if (paused_until_.contains(account) && paused_until_.at(account) > rig_.now()) return true;
    for (const Limits& limits : limits_of(account)) {
      if (limits.concurrency_limit == 0 || limits.cost_budget == 0) return true;
    }
  }
  return job.push.limit == 0 || oversized(needs);
}

bool Model::fits(const Job& job, const Needs& needs, Duty duty) const {
  if (closed(job, needs) || usage(needs.owner).first >= job.push.limit.value_or(unlimited)) return false;
  for (const std::string& account : needs.accounts) {
    const auto [running, cost] = usage(account);
    for (const Limits& limits : limits_of(account)) {
      if (running >= limits.concurrency_limit.value_or(unlimited)) return false;
      if (needs.cost > 0 && cost + needs.cost > limits.cost_budget.value_or(unlimited)) return false;
      if (!rate_admits(account, limits, needs, duty)) return false;
    }
  }
  return true;
}

bool Model::heads_its_line(const Job& job) const {
  for (const auto& [id, older] : jobs_) {
    if (id == job.id) break;
    if (older.state != "waiting" || line_of(older.push) != line_of(job.push) || is_held(older)) continue;
    if (!std::ranges::all_of(all_needs(older), [&](const Needs& needs) { return oversized(needs); })) return false;
  }
  return true;
}

bool Model::will_start(const Job& job) const {
  return job.state == "waiting" && !is_held(job) && std::ranges::any_of(rig_.fleet(), [&](const auto& member) {
           const Supervisor& supervisor = member.second;
           return serves(supervisor, job.push) &&
                  !closed(job, needs_of(job.push, supervisor.config.handlers.at(job.push.handler)));
         });
}

bool Model::must_start(const Job& job, const Supervisor& supervisor, const Reservations& reservations) const {
  // A suspect may be waiting aside until it is next tried; `will_start` holds it to starting in the end.
  if (job.state != "waiting" || job.suspects || !serves(supervisor, job.push)) return false;
  const Needs needs = needs_of(job.push, supervisor.config.handlers.at(job.push.handler));
  // Behind a reservation there may be more jobs whose turn has come, so no sum says what is left.
  const auto stands_before = [&](const Reservation& reservation) {
    return (reservation.slot || needs.cost + needs.tokens > 0) && outranks(reservation, job, reservations) &&
           std::ranges::count(needs.accounts, reservation.account) > 0;
  };
  if (std::ranges::any_of(reservations, stands_before)) return false;
  return fits(job, needs, Duty::must) && !is_held(job) && heads_its_line(job);
}

void Model::check_reservations_kept(const Job& job, const Needs& needs, const Reservations& after) const {
  for (const std::string& account : needs.accounts) {
    std::int64_t slots = usage(account).first + 1;
    std::int64_t cost = usage(account).second + needs.cost;
    for (const Reservation& reservation : reservations_) {
      const bool still_stands = std::ranges::any_of(after, [&](const Reservation& later) {
        return later.number == reservation.number && later.account == account;
      });
      if (reservation.account != account || !still_stands || !outranks(reservation, job, reservations_)) continue;
      slots += reservation.slot ? 1 : 0;
      cost += reservation.cost;
    }
    for (const Limits& limits : limits_of(account)) {
      expect(slots <= limits.concurrency_limit.value_or(unlimited) &&
                 (needs.cost == 0 || cost <= limits.cost_budget.value_or(unlimited)),
             job.id + " took what was reserved in " + account);
    }
  }
}

// When such a group gets room again, the store first looks at only those of its lines whose turn comes first.
bool Model::has_many_lines(const std::string& group) const {
  std::set<std::string> lines;
  for (const auto& [id, job] : jobs_) {
    if (job.state == "waiting" && (job.push.group == group || (!group.empty() && job.push.provider == group)))
      lines.insert(id.substr(stamp_length));
  }
  return lines.size() > 8;
}

std::int64_t Model::weight_of(const std::string& group) const {
  std::int64_t weight = unlimited;
  for (const Limits& limits : limits_of("g" + group)) weight = std::min(weight, limits.weight.value_or(1));
  return weight;
}

// A group's handlers, each with each provider, take its turns one after another, so a job may wait one round for each
// of them. In a round, its rival has as many turns as its weight.
bool Model::has_waited_its_rounds(const Job& job, const Push& rival) const {
  const auto place_of = [](const Push& push) { return std::tie(push.queue, push.group, push.handler, push.provider); };
  std::set<std::pair<std::string, std::string>> handlers;
  for (const auto& [id, each] : jobs_) {
    if (each.push.queue == job.push.queue && each.push.group == job.push.group)
      handlers.emplace(each.push.handler, each.push.provider);
  }
  std::int64_t turns_of_rival = 0;
  for (auto batch = batches_.begin() + job.in_line_since; batch != batches_.end(); ++batch) {
    if (place_of(*batch) == place_of(job.push)) turns_of_rival = 0;
    if (place_of(*batch) == place_of(rival)) ++turns_of_rival;
  }
  return turns_of_rival >= std::ssize(handlers) * weight_of(rival.group);
}

void Model::check_order(const Job& job, const Supervisor& supervisor, const Reservations& after,
                        const Taken& taken) const {
  Reservations any = after;
  any.insert(any.end(), reservations_.begin(), reservations_.end());
  const bool had_reserved = std::ranges::count(any, job.id, &Reservation::job) > 0;
  // One may have come or gone within the claim, so here each counts against every job of no higher priority.
  for (Reservation& reservation : any) reservation.job.clear();
  const Push& mine = job.push;
  for (const auto& [id, other] : jobs_) {
    const Push& theirs = other.push;
    if (id == job.id || theirs.queue != mine.queue || theirs.priority < mine.priority) continue;
    if (!must_start(other, supervisor, any) || !is_in_force(supervisor.config.handlers.at(theirs.handler))) continue;
    if (has_many_lines(theirs.group) || (!theirs.provider.empty() && has_many_lines(theirs.provider))) continue;
    expect(theirs.priority == mine.priority, job.id + " went before the more urgent " + id);
    if (had_reserved || !mine.group.starts_with("t:") || !theirs.group.starts_with("t:")) continue;
    if (theirs.group == mine.group) {
      expect(theirs.handler != mine.handler || theirs.provider != mine.provider || id > job.id,
             job.id + " went before the older " + id);
    } else if (theirs.handler == mine.handler ? taken.leads_batch : taken.leads_claim) {
      expect(!has_waited_its_rounds(other, mine), job.id + " took the turn of " + id);
    }
  }
}

}  // namespace queue::rig
