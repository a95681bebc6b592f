#include "migration/old_calls.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <string_view>

#include "core/json_reader.hpp"
#include "core/json_writer.hpp"
#include "core/text.hpp"
#include "redis/resp.hpp"
#include "schedules/schedule_view.hpp"
#include "store/library.hpp"

namespace queue {
namespace {

using Words = std::vector<std::string>;

/// 0.1.0 would accept a job with a later option, and ignore the option. That does no harm for `traceparent`, which may
/// come from the environment unasked.
bool has_only_old_options(const std::string& json) {
  static const std::set<std::string_view> old{"cost",  "tokens", "unique",     "unique_for",
                                              "delay", "await",  "traceparent"};
  if (json.empty()) return true;
  const JsonView options = JsonView::parse(json);
  return std::ranges::all_of(options.members(), [](const auto& member) { return old.contains(member.first); });
}

/// From the ROUTE, EXTRAS and TERMS of `push_batch`. The last two are '' or JSON, whose keys are options of 0.1.0 too.
std::string push_options(std::string_view route, std::string_view extras, std::string_view terms) {
  const auto fields = split(route, '\t');
  JsonObject options;
  options.add("queue", fields.at(0))
      .add("handler", fields.at(1))
      .add("priority", std::stoll(std::string(fields.at(7))));
  if (!fields.at(5).empty()) options.add("group", fields[5]);
  if (!fields.at(6).empty()) options.add("limit", std::stoll(std::string(fields[6])));
  std::string text = options.text();
  for (const std::string_view more : {extras, terms}) {
    if (more.empty()) continue;
    text.back() = ',';
    text += more.substr(1);
  }
  return text;
}

/// 0.1.0 takes CLIENT NUMBER [OPTIONS COUNT PAYLOAD...]...
std::optional<std::string> as_old_push(Words words) {
  constexpr std::ptrdiff_t before_runs = 6;  // FCALL, the function, 1, the key, CLIENT and NUMBER
  Words old(words.begin(), words.begin() + before_runs);
  for (auto run = words.begin() + before_runs; run != words.end();) {
    const auto next = run + 4 + std::stol(run[3]);
    const bool has_own_provider = !split(run[0], '\t').at(2).empty();
    if (has_own_provider || !has_only_old_options(run[1]) || !has_only_old_options(run[2])) return std::nullopt;
    old.push_back(push_options(run[0], run[1], run[2]));
    std::move(run + 3, next, std::back_inserter(old));
    run = next;
  }
  return encode_command({}, old);
}

/// 0.1.0 could misread this release's policy, so the run gets the definition that its pool has published.
void hide_policy(std::string& run_options) {
  constexpr std::string_view key = R"("policy":)";
  const std::size_t at = run_options.find(key);
  if (at != std::string::npos) run_options.replace(at, key.size(), R"("unused":)");
}

bool is_new_filter(std::string_view function, const std::string& json) {
  static const std::set<std::string_view> old_keys{"state", "queue", "after", "before", "cursor"};
  const auto filter = JsonView::parse(json);
  if (function == "purge" && filter["state"].text() == "running") return true;
  return std::ranges::any_of(filter.members(), [](const auto& member) { return !old_keys.contains(member.first); });
}

/// Whether the call sets a condition that 0.1.0 would pass over.
bool has_new_condition(std::string_view function, const Words& words) {
  constexpr std::size_t signal_words = 9;  // FCALL, the function, 1, the key, CLIENT, NUMBER, ID, EVENT and JSON
  const auto filters_by = [&](std::string_view key) { return words.back().find(key) != std::string::npos; };
  if (function == "run_signal") return words.size() > signal_words;
  if (function == "run_list") return filters_by(R"("group":)");
  return (function == "list" || function == "retry_all" || function == "purge") &&
         is_new_filter(function, words.back());
}

}  // namespace

std::optional<std::string> as_old_call(Words words) {
  static const std::set<std::string_view> served{
      "push_batch", "answer",     "forget",        "inspect",       "list",           "retry",
      "retry_all",  "cancel",     "purge",         "pause",         "run_start",      "run_forget",
      "run_signal", "run_cancel", "run_walk",      "run_purge",     "run_inspect",    "run_state",
      "run_list",   "status",     "status_queues", "status_groups", "status_handlers"};
  const std::string function = words.at(1).substr(store_library().prefix.size());
  // The old pools see to the policy, the maintenance and the moves of runs, so these need only their reply.
  if (function == "policy_offer") return encode_command({"PING", "ok"});
  if (function == "maintain" || function == "run_take") return encode_command({"PING", "0"});
  if (function == "schedule_status") return encode_command({"PING", encode_json(SchedulesStatus{})});
  if (!served.contains(function) || has_new_condition(function, words)) return std::nullopt;
  words[1] = "queue_" + function;
  if (function == "push_batch") return as_old_push(std::move(words));
  if (function == "run_start") hide_policy(words.back());
  return encode_command({}, words);
}

}  // namespace queue
