#include "cli/commands/schedule/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/input/job_options.hpp"
#include "config/keys.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"
#include "schedules/timing.hpp"

namespace queue {
namespace {

constexpr std::array<std::string_view, 5> flags_of_one_push{"--wait", "--timeout", "--jsonl", "--at", "--traceparent"};
constexpr std::array<std::string_view, 3> keys_of_a_run{"queue", "group", "priority"};

/// "unique_for" for "--unique-for".
std::string key_of_flag(const Flag& flag) {
  std::string key(flag.name.substr(2));
  std::ranges::replace(key, '-', '_');
  return key;
}

void check_fit(std::string_view key, bool is_workflow) {
  if (!is_workflow || std::ranges::count(keys_of_a_run, key) > 0) return;
  throw InputError(fmt::format("a workflow takes queue, group and priority, but not {}", key));
}

void check_schedule_options(const PushOptions& options) {
  if (options.expires_at) throw InputError("expires: a schedule fires many times, so give a duration and not a time");
  check_options(options);
}

void report_at(const Setting& setting, const auto& check) {
  try {
    check();
  } catch (const InputError& error) {
    setting.error(error.what());
  }
}

void check_timing(const ScheduleConfig& schedule, const Setting& written) {
  if (schedule.cron) report_at(written.at("cron"), [&] { static_cast<void>(Cron(*schedule.cron)); });
  if (schedule.timezone) report_at(written.at("timezone"), [&] { static_cast<void>(zone_named(*schedule.timezone)); });
  if (!schedule.every || schedule.cron) return;
  report_at(written.at("every"), [&] { static_cast<void>(Timing(definition_of(schedule))); });
  if (schedule.timezone) written.at("timezone").warning("it has no effect on `every`; use `cron` for a time of day");
}

void check_push_options(const ScheduleConfig& schedule, const Setting& written, const std::vector<std::string>& keys) {
  JsonObject line;
  line.add("handler", "any");
  for (const auto& [key, text] : schedule.push_options) {
    if (std::ranges::count(keys, key) > 0) {
      line.add(key, text);
      continue;
    }
    std::vector<std::string_view> known(keys.begin(), keys.end());
    keys::Schedule::each([&](std::string_view name, auto /*member*/, auto /*rule*/) { known.push_back(name); });
    written.at(key).error_at_key(
        fmt::format("unknown key {} in {}{}", excerpt(key), written.path(), did_you_mean(key, known)));
  }
  report_at(written, [&] {
    for (const auto& option : schedule.push_options) {
      if (std::ranges::count(keys, option.first) > 0) check_fit(option.first, schedule.workflow.has_value());
    }
    check_schedule_options(job_from_line(line.text(), {}).options);
  });
}

}  // namespace

std::vector<Flag> schedule_option_flags() {
  std::vector<Flag> flags = push_command().flags;
  std::erase_if(flags, [](const Flag& flag) { return std::ranges::count(flags_of_one_push, flag.name) > 0; });
  std::ranges::find(flags, "--expires", &Flag::name)->value = "D";
  return flags;
}

std::vector<std::string> schedule_options_from_flags(const Arguments& arguments, bool is_workflow) {
  check_schedule_options(options_from_flags(arguments));
  std::vector<std::string> pairs;
  for (const Flag& flag : schedule_option_flags()) {
    const auto text = arguments.text(flag.name);
    if (!text) continue;
    check_fit(key_of_flag(flag), is_workflow);
    pairs.insert(pairs.end(), {key_of_flag(flag), *text});
  }
  return pairs;
}

void check_schedules(const Config& config, const Setting& top) {
  if (config.schedules.empty()) return;
  std::vector<std::string> keys;
  for (const Flag& flag : schedule_option_flags()) keys.push_back(key_of_flag(flag));
  for (const auto& [name, schedule] : config.schedules) {
    const Setting written = top.at("schedules").at(name);
    check_timing(schedule, written);
    check_push_options(schedule, written, keys);
  }
}

}  // namespace queue
