#include "observe/fleet_view.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "schedules/schedules.hpp"
#include "workflow/runs.hpp"

namespace queue {
namespace {

constexpr std::size_t max_queues_read = 2000;
constexpr std::size_t max_groups_named = 500;
constexpr std::size_t max_rows_shown = 100;

using GroupNames = std::set<std::string, std::less<>>;

GroupNames named_groups(const Config& config) {
  GroupNames names;
  for (const auto& [name, handler] : config.handlers) {
    if (handler.concurrency_group && names.size() < max_groups_named) names.insert(*handler.concurrency_group);
  }
  for (const auto& [name, limits] : config.groups) {
    if (!name.ends_with('*') && names.size() < max_groups_named) names.insert(name);
  }
  return names;
}

/// "*" also stands for a group whose limits this config does not have.
std::string pattern_for(const std::string& group, const Config& config) {
  for (std::size_t length = config.groups.contains(group) ? 0 : group.size(); length > 0; --length) {
    if (auto pattern = group.substr(0, length) + '*'; config.groups.contains(pattern)) return pattern;
  }
  return "*";
}

AccountStatus unused_account(const Limits& limits) {
  const auto unused = [](const std::optional<Rate>& rate) {
    return rate ? std::optional(RateUse{0, rate->count, whole_ms(rate->window) * 1ms}) : std::nullopt;
  };
  return {.concurrency_limit = limits.concurrency_limit,
          .cost_budget = limits.cost_budget,
          .rate_limit = unused(limits.rate_limit),
          .token_rate = unused(limits.token_rate)};
}

class BudgetList {
 public:
  void add(const std::string& scope, const std::string& name, const AccountStatus& account) {
    const auto add_one = [&](const char* setting, std::int64_t used, std::int64_t limit,
                             std::optional<Duration> window = std::nullopt) {
      keep_fuller({scope, name, setting, used, limit, window, account.name != name ? account.name : ""});
    };
    if (account.concurrency_limit) add_one("concurrency_limit", account.running, *account.concurrency_limit);
    if (account.cost_budget) add_one("cost_budget", account.cost_units, *account.cost_budget);
    if (const auto& use = account.rate_limit) add_one("rate_limit", use->used, use->max, use->window);
    if (const auto& use = account.token_rate) add_one("token_rate", use->used, use->max, use->window);
  }

  void keep_fuller(const BudgetUse& use) {
    BudgetUse& kept = uses_.try_emplace({use.scope, use.name, use.setting}, use).first->second;
    if (use.used > kept.used) kept = use;
  }

  [[nodiscard]] std::vector<BudgetUse> uses() const {
    std::vector<BudgetUse> list;
    list.reserve(uses_.size());
    for (const auto& [key, use] : uses_) list.push_back(use);
    return list;
  }

 private:
  std::map<std::tuple<std::string, std::string, std::string>, BudgetUse> uses_;
};

std::vector<BudgetUse> read_budgets(Client& client, const FleetStatus& status, const Config& config) {
  BudgetList list;
  for (const auto& queue : status.queues) {
    list.add("queue", queue.name, queue);
    if (queue.max_waiting)
      list.keep_fuller({"queue", queue.name, "max_waiting", queue.waiting + queue.delayed, *queue.max_waiting});
  }
  for (const auto& handler : status.handlers) list.add("handler", handler.name, handler);

  const GroupNames named = named_groups(config);
  for (const auto& group : group_statuses(client, {named.begin(), named.end()})) list.add("group", group.name, group);
  std::size_t patterns = 0;
  for (const auto& [name, limits] : config.groups) {
    if (name.ends_with('*') && ++patterns <= max_groups_named) list.add("group", name, unused_account(limits));
  }
  for (const auto& group : status.groups) {
    if (!named.contains(group.name)) list.add("group", pattern_for(group.name, config), group);
  }
  return list.uses();
}

JsonObject budget_json(const BudgetUse& use) {
  JsonObject json;
  json.add("scope", use.scope).add("name", use.name).add("setting", use.setting);
  json.add("used", use.used).add("limit", use.limit).add("fullest", use.fullest);
  return json.add("window_ms", use.window ? Json(whole_ms(*use.window)) : nullptr);
}

}  // namespace

FleetView view_fleet(Client& client, const Config& config) {
  FleetView view{.status = fleet_status(client, std::nullopt, max_queues_read)};
  view.budgets = read_budgets(client, view.status, config);
  view.waiting = count_waiting_jobs(client, view.status.queues);
  view.stuck_orders = find_stuck_orders(client);
  view.runs = run_totals(client);
  view.schedules = schedules_status(client);
  return view;
}

JsonObject to_json(const FleetView& view) {
  FleetStatus shown = view.status;
  std::ranges::stable_sort(shown.queues, std::greater(), [](const auto& each) { return each.waiting + each.running; });
  shown.queues.resize(std::min(shown.queues.size(), max_rows_shown));
  JsonArray budgets;
  for (const auto& use : view.budgets) budgets.add(budget_json(use));
  JsonArray waiting;
  for (std::size_t i = 0; i < std::min(view.waiting.size(), max_rows_shown); ++i) waiting.add(to_json(view.waiting[i]));
  return to_json(shown).add("budgets", budgets).add("waiting", waiting).add("queue_count", view.status.queues.size());
}

}  // namespace queue
