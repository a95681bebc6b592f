#include "observe/doctor/framework_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "config/diagnostics.hpp"
#include "config/framework.hpp"
#include "config/patterns.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "frameworks/keys.hpp"
#include "frameworks/list_survey.hpp"
#include "frameworks/source.hpp"

namespace queue {
namespace {

constexpr std::size_t max_unread_lists_named = 10;

/// The handlers of one framework on one Redis.
struct SourceReaders {
  std::unique_ptr<PlainLink> link;
  std::vector<const HandlerConfig*> handlers;
  bool is_store = false;
};

std::string whole_name(std::string_view name) { return excerpt(name, max_name_bytes); }

Finding unread_list(const SurveyedList& list, const SourceReaders& readers) {
  const auto same_prefix =
      std::ranges::find(readers.handlers, list.prefix, [](auto* each) { return each->source.prefix; });
  const HandlerConfig& handler = same_prefix == readers.handlers.end() ? *readers.handlers.front() : **same_prefix;
  const std::string table = key_path("handlers", handler.name);
  std::string advice = fmt::format("Add {} to {}.from, unless another worker reads it.", whole_name(list.queue), table);
  if (same_prefix == readers.handlers.end()) {
    const bool is_listed = std::ranges::count(handler.from, list.queue) > 0;
    advice = fmt::format("If it is this application's, set {}.source.prefix to {}{}.", table, whole_name(list.prefix),
                         is_listed ? "" : fmt::format(", and add {} to from", whole_name(list.queue)));
  }
  return {Severity::warning, "unread_list",
          fmt::format("{}'s list {} has {}, and no handler of this config reads it.", title_of(*handler.framework),
                      whole_name(list.key), counted(list.jobs, "job")),
          advice};
}

void add_unread_lists(std::vector<SurveyedList> lists, const SourceReaders& readers, Findings& findings) {
  std::set<std::string> read;
  for (const HandlerConfig* handler : readers.handlers) {
    for (const FrameworkList& list : lists_of(*handler)) read.insert(list.key);
  }
  std::erase_if(lists, [&](const SurveyedList& list) { return read.contains(list.key); });
  std::ranges::stable_sort(lists, std::greater(), &SurveyedList::jobs);
  for (std::size_t at = 0; at < std::min(lists.size(), max_unread_lists_named); ++at) {
    findings.push_back(unread_list(lists[at], readers));
  }
  if (lists.size() <= max_unread_lists_named) return;
  const auto more = static_cast<std::int64_t>(lists.size() - max_unread_lists_named);
  findings.push_back(
      {Severity::warning, "unread_list", fmt::format("No handler reads {} either.", counted(more, "shorter list"))});
}

void check_source(EventLoop& loop, const SourceReaders& readers, Findings& findings) {
  const HandlerConfig& handler = *readers.handlers.front();
  const std::string source = fmt::format("{}'s Redis, {},", title_of(*handler.framework), readers.link->describe());
  ListSurvey survey;
  try {
    survey = survey_lists(loop, *readers.link, handler);
  } catch (const StoreError& error) {
    findings.push_back({Severity::problem, "source",
                        fmt::format("Handler \"{}\" gets no jobs from its source: {}", handler.name, error.what()),
                        fmt::format("Put that right, or change {}.source.", key_path("handlers", handler.name))});
    return;
  }
  const auto evicting = std::ranges::find_if(
      survey.servers, [](const ServerFacts& server) { return server.eviction_policy.starts_with("allkeys-"); });
  if (evicting != survey.servers.end()) {
    findings.push_back({Severity::warning, "source",
                        fmt::format("{} may evict jobs before they are moved: its maxmemory-policy is {}.", source,
                                    evicting->eviction_policy),
                        "Set its maxmemory-policy to noeviction."});
  } else if (!readers.is_store) {
    findings.push_back({Severity::ok, "source", source + " answers."});
  }
  add_unread_lists(std::move(survey.lists), readers, findings);
  if (survey.gap.empty()) return;
  findings.push_back({Severity::note, "unread_list",
                      fmt::format("{} may have more lists that nobody reads: {}.", source, survey.gap)});
}

}  // namespace

Findings check_sources(EventLoop& loop, const Config& config) {
  Findings findings;
  std::map<std::pair<std::string, Framework>, SourceReaders> sources;
  for (const auto& [name, handler] : config.handlers) {
    // With no URL at all, the config has a warning.
    if (!handler.framework || (handler.source.url.empty() && config.redis.url.empty())) continue;
    std::optional<RedisConfig> redis;
    try {
      redis = source_of(handler, config.redis);
      auto link = std::make_unique<PlainLink>(loop, *redis);
      SourceReaders& readers = sources[{link->describe(), *handler.framework}];
      if (!readers.link) readers = {std::move(link), {}, handler.source.url.empty()};
      readers.handlers.push_back(&handler);
    } catch (const InputError& error) {
      // An operator's shell often lacks the variables that the service has.
      findings.push_back({redis ? Severity::problem : Severity::note, redis ? "source" : "variables",
                          fmt::format("{}.", error.what()), "`queue work` does not start with that."});
    }
  }
  for (const auto& entry : sources) check_source(loop, entry.second, findings);
  return findings;
}

Findings check_lacking_arguments(const std::vector<LackingArgument>& lacking, const Config& config) {
  Findings findings;
  for (const LackingArgument& each : lacking) {
    std::string setting = "its group";
    if (const auto handler = config.handlers.find(each.handler); handler != config.handlers.end()) {
      const auto& jobs = handler->second.jobs;
      const auto entry = find_exact_or_prefix(jobs, each.job_class);
      if (entry == jobs.end() ||
          entry->second.group.value_or("").find('{' + each.argument + '}') == std::string::npos) {
        continue;
      }
      setting = key_path(key_path("handlers", each.handler) + ".jobs", entry->first) + ".group";
    }
    findings.push_back(
        {Severity::warning, "lacking_argument",
         fmt::format("{} of {} lacked the argument {{{}}} lately. Such jobs are held to one shared group, whatever "
                     "their tenant.",
                     counted(each.jobs, "job"), each.job_class, each.argument),
         fmt::format("Compare {} with a job's payload, which `queue job ID` shows. Null, lists, objects, and arguments "
                     "that are pickled or encrypted count as lacking.",
                     setting)});
  }
  return findings;
}

}  // namespace queue
