#include <fmt/core.h>

#include "budgets/run_time_limits.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/table.hpp"
#include "cli/session.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

constexpr std::string_view settings_operand = "KEY=VALUE...";

template <class Value>
TableCell setting_cell(const std::optional<Value>& value) {
  return value ? TableCell(*value) : TableCell("");
}

std::string limits_table(std::string_view heading, const ByName<RunTimeLimits>& accounts) {
  Table table{heading, "PLAN", "CONCURRENCY LIMIT", "COST BUDGET", "RATE LIMIT", "TOKEN RATE", "MAX WAITING", "WEIGHT"};
  for (const auto& [name, set] : accounts) {
    table.add({name, setting_cell(set.plan), setting_cell(set.concurrency_limit), setting_cell(set.cost_budget),
               setting_cell(set.rate_limit), setting_cell(set.token_rate), setting_cell(set.max_waiting),
               setting_cell(set.weight)});
  }
  return table.text();
}

std::string all_limits_text(const AllRunTimeLimits& all) {
  if (all.queues.empty() && all.groups.empty()) return "No limit is set at run time.\n";
  return limits_table("QUEUE", all.queues) + (all.queues.empty() || all.groups.empty() ? "" : "\n") +
         limits_table("GROUP", all.groups);
}

std::string account_limits_text(const std::string& subject, const AccountLimits& limits) {
  if (limits.in_force.empty()) return fmt::format("The {} has no limits.\n", subject);
  Table table{"KEY", "IN FORCE", "FROM"};
  for (const LimitInForce& each : limits.in_force) table.add({each.key, each.value, each.source});
  return table.text();
}

/// The arguments of FCALL queue_limit that follow the account.
Parts limit_edits(const Arguments& arguments) {
  const bool clears = arguments.has("--clear");
  Parts words = clears ? Parts{"clear"} : Parts{};
  for (const std::string& word : arguments.list(settings_operand)) {
    const std::size_t equals = word.find('=');
    if (clears && equals != std::string::npos)
      throw InputError(fmt::format("--clear takes keys without values, not {}", excerpt(word)));
    if (!clears && (equals == std::string::npos || word.starts_with("clear=")))
      throw InputError(fmt::format("{} is not a setting; write it like concurrency_limit=5", excerpt(word)));
    words.push_back(word.substr(0, equals));
    if (!clears) words.push_back(word.substr(equals + 1));
  }
  return words;
}

ExitStatus run_limit(const Arguments& arguments) {
  arguments.refuse_together("--queue", "--group");
  const std::string kind = arguments.has("--queue") ? "queue" : "group";
  const auto name = arguments.name("--" + kind);
  Parts words = limit_edits(arguments);
  if (!name && !words.empty()) throw InputError("give --group G or --queue Q");
  CommandSession session(arguments);
  if (!name) {
    const AllRunTimeLimits all = list_limits(session.client);
    print(arguments.json() ? encode_json(all) + '\n' : all_limits_text(all));
    return ExitStatus::done;
  }
  words.insert(words.begin(), {kind, *name});
  const AccountLimits limits = edit_limits(session.client, std::move(words));
  if (arguments.json()) {
    JsonObject json;
    typed_json::write_members(json.add(kind, name), limits);
    print(json.line());
  } else {
    print(account_limits_text(fmt::format("{} {}", kind, excerpt(*name, max_name_bytes)), limits));
  }
  return ExitStatus::done;
}

}  // namespace

Command limit_command() {
  return {.name = "limit",
          .summary = "Set the plan or limits of a group or a queue while the fleet runs, or list them",
          .operands = {{settings_operand, "plan, or a key of [groups] or [queues]", false}},
          .flags = {{"--group", "G", "The group, by its exact name"},
                    {"--queue", "Q", "The queue"},
                    {"--clear", "", "Remove the keys that are named, else all that was set"}},
          .examples = {"queue limit --group tenant:acme plan=pro",
                       "queue limit --group tenant:acme concurrency_limit=5 rate_limit=100/1m",
                       "queue limit --group tenant:acme --clear rate_limit", "queue limit"},
          .run = run_limit};
}

}  // namespace queue
