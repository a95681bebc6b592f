#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "config/framework.hpp"
#include "config/group_template.hpp"
#include "config/read.hpp"
#include "config/redis_url.hpp"
#include "config/variables.hpp"
#include "config/worker_command.hpp"
#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

void check_argument_root(Framework framework, const TemplatePart& part) {
  const std::string_view root = part.path[0];
  if (framework == Framework::laravel) {
    if (root == "data") return;
    throw InputError(
        fmt::format("a Laravel job has no {{{}}}; name one of its properties, as in {{data.tenant}}", part.argument));
  }
  if (root != "args" && root != "kwargs") {
    throw InputError(fmt::format("a {} job has no {{{}}}; write it like {{args.0}}, {{args.0.key}} or {{kwargs.key}}",
                                 title_of(framework), part.argument));
  }
  if (root == "args" && part.path[1].find_first_not_of("0123456789") != std::string_view::npos) {
    throw InputError(fmt::format(
        "{{{}}} needs a position from 0, as in {{args.0}}; for a keyword, write {{kwargs.key}}", part.argument));
  }
}

void check_group_template(Framework framework, const std::string& text, const Setting& written) {
  try {
    for (const TemplatePart& part : parse_group_template(text)) {
      if (!part.path.empty()) check_argument_root(framework, part);
    }
  } catch (const InputError& fault) {
    written.error(fault.what());
  }
}

/// Why no job of the framework is likely to have this name.
std::string_view flaw_in_class_name(Framework framework, std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name.find('*') < name.size() - 1) return "* is a wildcard only at the end";
  if (framework == Framework::sidekiq && name.starts_with("::")) return "leave out the :: at its start";
  if (framework != Framework::laravel) return "";
  if (has(R"(\\)")) return "within single quotes, write each backslash once";
  if (name.starts_with('\\')) return "leave out the backslash at its start";
  if (name.ends_with("::class")) return "leave out ::class";
  return has("/") ? R"(a namespace has backslashes, as in 'App\Jobs\Summarize')" : "";
}

void check_job_class(Framework framework, const JobClassConfig& entry, const Setting& written) {
  if (entry.group) check_group_template(framework, *entry.group, written.at("group"));
  if (entry.concurrency_group.value_or("").find('{') != std::string::npos) {
    written.at("concurrency_group").warning("is taken as it is written; only group is a template");
  }
  if (const auto flaw = flaw_in_class_name(framework, written.key()); !flaw.empty()) {
    written.warning(fmt::format("matches no job: {}", flaw));
  }
}

/// The same for two URLs of one database, whatever their users.
std::string database_of(const std::string& url) {
  if (url.empty() || uses_variables(url)) return url;
  RedisUrl parsed = parse_redis_url(expand_url(url, {}));
  for (HostPort& place : parsed.hosts) {
    place.host = place.host == "127.0.0.1" ? "localhost" : lowercase(place.host);
  }
  return describe_redis_url(parsed);
}

/// Each list has one handler, since two would each get some of its jobs.
class ListReaders {
 public:
  explicit ListReaders(const Config& config) : store_url_(config.redis.url) {}

  void add(const HandlerConfig& handler, const Setting& written) {
    const Setting source = written.at("source");
    if (handler.source.url.empty() && source.find("url")) return;  // which has its own error
    const std::string database = database_of(handler.source.url.empty() ? store_url_ : handler.source.url);
    for (const std::string& name : handler.from) {
      if (name.empty()) continue;
      const auto [first, is_new] =
          readers_.try_emplace({database, *handler.framework, handler.source.prefix, name}, handler.name);
      if (is_new) continue;
      const std::string shown = excerpt(name, max_name_bytes);
      written.at("from").error(first->second == handler.name
                                   ? fmt::format("lists {} twice", shown)
                                   : fmt::format("{} reads the queue {} of that Redis too; give each queue one handler",
                                                 key_path("handlers", first->second), shown));
    }
  }

 private:
  std::string store_url_;
  std::map<std::tuple<std::string, Framework, std::string, std::string>, std::string> readers_;
};

/// Without the shim, the worker would take its jobs by itself, past every limit.
void check_interpreter_flags(const HandlerConfig& handler, const Setting& written) {
  std::vector<std::string_view> words;
  for (const std::string& argument : handler.command) std::ranges::copy(split(argument, ' '), back_inserter(words));
  for (std::span<const std::string_view> rest = words; !rest.empty(); rest = rest.subspan(1)) {
    const auto command = parse_worker_command(*handler.framework, rest);
    if (!command || command->flag_against_shim.empty()) continue;
    return written.at("command").error(fmt::format("{} would keep our shim out of {}; take it off",
                                                   excerpt(command->flag_against_shim), title_of(*handler.framework)));
  }
}

void check_framework_handler(const HandlerConfig& handler, const Setting& written) {
  const Framework framework = *handler.framework;
  if (written.at("mode").string() == "exec") {
    written.at("mode").error("contradicts framework, whose worker is always warm; leave it out");
  }
  if (framework == Framework::laravel && handler.concurrency > 1) {
    written.at("concurrency")
        .error("must be 1 for Laravel, whose worker runs one job at a time; the pool starts more workers instead");
  }
  check_interpreter_flags(handler, written);
  for (const std::string& name : handler.from) {
    if (name.find_first_of(",*") == std::string::npos) continue;
    written.at("from").warning(fmt::format(
        R"({} is taken as one queue's exact name; list each, as in ["default", "mailers"])", excerpt(name)));
  }
  for (const auto& [name, entry] : handler.jobs) check_job_class(framework, entry, written.at("jobs").at(name));
}

}  // namespace

void check_frameworks(const Config& config, const Setting& top) {
  ListReaders readers(config);
  for (const auto& [name, handler] : config.handlers) {
    const Setting written = top.at("handlers").at(name);
    if (handler.framework) {
      check_framework_handler(handler, written);
      readers.add(handler, written);
    } else if (!written.find("framework")) {
      for (const auto* key : {"from", "source", "jobs"}) {
        if (written.find(key)) written.at(key).error(R"(needs framework, one of "sidekiq", "celery" and "laravel")");
      }
    }
  }
}

}  // namespace queue
