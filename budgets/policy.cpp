#include "budgets/policy.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "config/diagnostics.hpp"
#include "core/typed_json.hpp"

namespace queue {
namespace {

constexpr std::size_t max_listed = 100;  ///< of each kind of name, for `queue status`

/// The limits of one table of the config. A rate is [count, window in ms].
struct LimitsField {
  std::string by;  ///< the table's name, for messages
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> budget;
  std::optional<std::int64_t> max_waiting;
  std::optional<std::vector<std::int64_t>> rate;
  std::optional<std::vector<std::int64_t>> token_rate;
  std::optional<std::int64_t> weight;
};
BOOST_DESCRIBE_STRUCT(LimitsField, (), (by, limit, budget, max_waiting, rate, token_rate, weight))

/// What the store charges a handler's jobs, and to which group.
struct HandlerDefinition {
  std::optional<std::string> group;
  std::int64_t cost = 0;
  std::int64_t tokens = 0;
  bool warm = false;
  std::optional<std::string> on_dead;
};
BOOST_DESCRIBE_STRUCT(HandlerDefinition, (), (group, cost, tokens, warm, on_dead))

/// The concurrency_limit that a handler puts on its group's account, or else on its own.
struct HandlerLimit {
  std::string by;
  std::int64_t limit = 0;
  std::string handler;
};
BOOST_DESCRIBE_STRUCT(HandlerLimit, (), (by, limit, handler))

struct PolicyHeader {
  std::size_t fields = 0;                   ///< so that the store can tell when the upload is whole
  std::vector<std::size_t> prefix_lengths;  ///< of the wildcard groups, longest first
  std::int64_t keep_ms = 0;
  Bytes keep_bytes;
  std::optional<std::int64_t> keep_dead_ms;
  std::string limits;    ///< differs between supervisors that disagree about a limit or the retention
  std::string grouping;  ///< changes when a handler changes its group, so that running jobs are counted anew
  std::vector<std::string> queues;
  std::vector<std::string> groups;
  std::vector<std::string> handlers;
  std::vector<std::string> handler_settings;  ///< for each of `handlers`; differs where supervisors disagree about it
};
BOOST_DESCRIBE_STRUCT(PolicyHeader, (),
                      (fields, prefix_lengths, keep_ms, keep_bytes, keep_dead_ms, limits, grouping, queues, groups,
                       handlers, handler_settings))

std::string limits_field(const std::string& table, const Limits& limits) {
  const auto pair_of = [](const std::optional<Rate>& rate) {
    return rate ? std::optional(std::vector{rate->count, whole_ms(rate->window)}) : std::nullopt;
  };
  return encode_json(LimitsField{table, limits.concurrency_limit, limits.cost_budget, limits.max_waiting,
                                 pair_of(limits.rate_limit), pair_of(limits.token_rate), limits.weight});
}

void add_handlers(PolicyFields& fields, const Config& config) {
  std::map<std::string, std::vector<HandlerLimit>> limits_by_account;
  std::map<std::string, std::vector<std::string>> members;
  std::size_t place = 0;
  for (const auto& [name, handler] : config.handlers) {
    fields["p" + name] = std::to_string(place++);
    fields["d" + name] = encode_json(HandlerDefinition{handler.concurrency_group, handler.cost_units, handler.tokens,
                                                       handler.mode == HandlerMode::warm, handler.on_dead});
    if (handler.concurrency_group) members[*handler.concurrency_group].push_back(name);
    if (!handler.concurrency_limit) continue;
    const std::string account = handler.concurrency_group ? "g" + *handler.concurrency_group : "h" + name;
    limits_by_account[account].push_back({key_path("handlers", name), *handler.concurrency_limit, name});
  }
  for (auto& [account, limits] : limits_by_account) {
    // The lowest two are enough: a workflow step's limit replaces only that of its own handler.
    std::ranges::stable_sort(limits, {}, &HandlerLimit::limit);
    limits.resize(std::min<std::size_t>(limits.size(), 2));
    fields["c" + account] = encode_json(limits);
  }
  for (const auto& [group, handlers] : members) fields["m" + group] = encode_json(handlers);
}

}  // namespace

Policy policy_with(const Config& config, PolicyAdditions additions) {
  PolicyFields fields;
  PolicyHeader header{.keep_ms = whole_ms(config.retention.succeeded), .keep_bytes = config.retention.max_size};
  std::set<std::string> groups;
  std::set<std::size_t, std::greater<>> prefix_lengths;
  for (const auto& [name, limits] : config.queues) {
    fields["q" + name] = limits_field(key_path("queues", name), limits);
    header.queues.push_back(name);
  }
  for (const auto& [name, limits] : config.groups) {
    const bool wildcard = name.ends_with('*');
    fields[wildcard ? "w" + name.substr(0, name.size() - 1) : "g" + name] =
        limits_field(key_path("groups", name), limits);
    if (wildcard) {
      prefix_lengths.insert(name.size() - 1);
    } else {
      groups.insert(name);
    }
  }
  for (const auto& [name, limits] : config.plans) fields["l" + name] = limits_field(key_path("plans", name), limits);
  header.limits = fmt::format("{} {} {}", digest_of_fields(fields), header.keep_ms, header.keep_bytes.count);
  if (config.retention.dead) {
    header.keep_dead_ms = whole_ms(*config.retention.dead);
    header.limits += fmt::format(" {}", *header.keep_dead_ms);
  }

  add_handlers(fields, config);
  for (const auto& [name, handler] : config.handlers) {
    header.handlers.push_back(name);
    header.handler_settings.push_back(fmt::format("{} {} {} {}", Json(handler.concurrency_group).text(),
                                                  handler.cost_units, handler.tokens,
                                                  Json(handler.concurrency_limit).text()));
    if (handler.concurrency_group) groups.insert(*handler.concurrency_group);
  }
  // The fields that give each handler's group start with m; budgets/lua/limits.lua lists the prefixes.
  header.grouping = digest_of_fields({fields.lower_bound("m"), fields.lower_bound("n")});
  header.prefix_lengths.assign(prefix_lengths.begin(), prefix_lengths.end());
  header.groups.assign(groups.begin(), groups.end());
  for (auto* names : {&header.queues, &header.groups, &header.handlers, &header.handler_settings})
    names->resize(std::min(names->size(), max_listed));

  fields.merge(additions.fields);
  header.fields = fields.size() + 1;
  typed_json::write_members(additions.header, header);
  fields["header"] = additions.header.text();
  return make_policy(std::move(fields));
}

}  // namespace queue
