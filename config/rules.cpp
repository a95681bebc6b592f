#include "config/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "config/framework.hpp"
#include "config/load.hpp"
#include "config/redis_url.hpp"
#include "config/variables.hpp"
#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue::rule {
namespace {

/// What `parse` makes of the text; its InputError becomes an error at the setting.
template <class Parse>
auto parsed(const Setting& setting, const std::optional<std::string>& text, Parse parse)
    -> std::optional<decltype(parse(*text))> {
  try {
    if (text) return parse(*text);
  } catch (const InputError& fault) {
    setting.error(fault.what());
  }
  return std::nullopt;
}

std::optional<std::string> text_of(const Setting& setting, std::string_view wanted = "a string") {
  if (const auto text = setting.string()) return std::string(*text);
  setting.wrong_type(wanted);
  return std::nullopt;
}

std::optional<std::string> text_or_number(const Setting& setting, std::string_view wanted) {
  if (const auto number = setting.integer()) return std::to_string(*number);
  if (const auto number = setting.floating()) {
    const std::string shortest = fmt::format("{}", *number);
    return shortest.find('e') == std::string::npos ? shortest : fmt::format("{:.9f}", *number);
  }
  return text_of(setting, wanted);
}

/// For what is handed to the kernel, which would cut it at a NUL.
std::optional<std::string> text_without_nul(const Setting& setting, std::string_view wanted) {
  auto text = text_of(setting, wanted);
  if (!text || text->find('\0') == std::string::npos) return text;
  setting.error("must not contain a NUL character");
  return std::nullopt;
}

template <class Choice>
std::optional<Choice> either(const Setting& setting, std::pair<std::string_view, Choice> first,
                             std::pair<std::string_view, Choice> second) {
  const std::string wanted = fmt::format(R"("{}" or "{}")", first.first, second.first);
  const auto text = text_of(setting, wanted);
  if (text == first.first) return first.second;
  if (text == second.first) return second.second;
  if (text) setting.error(fmt::format("must be {}, not {}", wanted, excerpt(*text)));
  return std::nullopt;
}

template <class Value>
std::optional<Value> at_least(const Setting& setting, std::optional<Value> value, Value min,
                              std::string (*show)(Value)) {
  if (!value || *value >= min) return value;
  setting.error(fmt::format("must be at least {}, not {}", show(min), show(*value)));
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> whole_between(const Setting& setting, std::int64_t min, std::int64_t max) {
  auto number = setting.integer();
  if (const auto written = setting.floating();
      written && std::abs(*written) < 1e18 && std::trunc(*written) == *written) {
    number = static_cast<std::int64_t>(*written);
  }
  if (!number) {
    setting.wrong_type("a whole number");
  } else if (*number < min || *number > max) {
    setting.error(fmt::format("must be from {} to {}, not {}", min, max, *number));
  } else {
    return number;
  }
  return std::nullopt;
}

std::optional<int> WholeOrAuto::operator()(const Setting& setting) const {
  const auto text = setting.string();
  if (!text) return Whole<int>{min, max}(setting);
  if (*text != "auto")
    setting.error(fmt::format(R"(must be "auto" or a number without quotes, not {})", excerpt(*text)));
  return std::nullopt;
}

std::optional<Duration> DurationFrom::operator()(const Setting& setting) const {
  const auto text = text_or_number(setting, R"(a duration such as "30s")");
  return at_least(setting, parsed(setting, text, parse_duration), min, format_duration);
}

std::optional<Bytes> SizeFrom::operator()(const Setting& setting) const {
  const auto text = text_or_number(setting, R"(a size such as "512MiB")");
  return at_least(setting, parsed(setting, text, parse_size), min, format_size);
}

std::optional<Bytes> memory_size(const Setting& setting) {
  const auto size = SizeFrom{Bytes{1}}(setting);
  if (size && *size < 64_KiB) {
    setting.warning(
        fmt::format(R"({} bytes is less than any process needs; give a unit, as in "512MiB")", size->count));
  }
  return size;
}

std::optional<Rate> rate(const Setting& setting) {
  return parsed(setting, text_of(setting, R"(a rate such as "500/1m")"), parse_rate);
}

std::optional<bool> boolean(const Setting& setting) {
  if (!setting.boolean()) setting.wrong_type("true or false");
  return setting.boolean();
}

std::optional<std::string> name(const Setting& setting) {
  return parsed(setting, text_of(setting), [](const std::string& text) { return check_name("the name", text), text; });
}

std::optional<std::string> text(const Setting& setting) { return text_of(setting); }

std::optional<std::string> string_or_number(const Setting& setting) {
  return text_or_number(setting, "a string or a number");
}

std::optional<std::string> name_space(const Setting& setting) {
  return parsed(setting, text_of(setting), [](const std::string& text) { return check_namespace(text), text; });
}

std::optional<std::string> version(const Setting& setting) {
  if (const auto number = setting.integer()) return std::to_string(*number);
  return name(setting);
}

std::optional<std::string> path(const Setting& setting) {
  auto text = text_without_nul(setting, "a path in quotes");
  if (text && text->empty()) setting.error("must not be empty");
  return text;
}

std::optional<std::string> server_name(const Setting& setting) {
  auto text = name(setting);
  // An IPv6 address has at least two colons, so a single one comes before a port.
  if (text && (text->find('/') != std::string::npos || std::ranges::count(*text, ':') == 1)) {
    setting.error(R"(must be the name in the certificate, without a scheme or port, such as "redis.internal")");
  }
  return text;
}

std::optional<std::string> redis_url(const Setting& setting) {
  return parsed(setting, text_of(setting), [](const std::string& text) {
    // A URL with variables is checked by the command that expands it.
    if (!uses_variables(text)) check_redis_url(expand_url(text, {}));
    return text;
  });
}

std::optional<HostProfile> profile(const Setting& setting) {
  return either<HostProfile>(setting, {"server", HostProfile::server}, {"desktop", HostProfile::desktop});
}

std::optional<HandlerMode> mode(const Setting& setting) {
  return either<HandlerMode>(setting, {"exec", HandlerMode::exec}, {"warm", HandlerMode::warm});
}

std::optional<Framework> framework(const Setting& setting) {
  return parsed(setting, text_of(setting), parse_framework);
}

std::optional<std::vector<std::string>> queue_names(const Setting& setting) {
  const std::vector<Setting> written = setting.is_array() ? setting.children() : std::vector{setting};
  if (written.empty()) setting.error("must name at least one queue");
  std::vector<std::string> names;
  names.reserve(written.size());
  for (const Setting& each : written) names.push_back(name(each).value_or(""));
  return names;
}

std::optional<std::vector<std::string>> command(const Setting& setting) {
  if (!setting.is_array()) {
    const auto line = text_without_nul(setting, "a list of strings, or one string for the shell");
    if (!line) return std::nullopt;
    if (trimmed(*line).empty()) setting.error("must not be empty");
    return std::vector<std::string>{"/bin/sh", "-c", *line};
  }
  const std::vector<Setting> words = setting.children();
  if (words.empty() || words.front().string() == "") setting.error("must start with a program");
  std::vector<std::string> argv;
  argv.reserve(words.size());
  for (const Setting& word : words) argv.push_back(text_without_nul(word, "a string in quotes").value_or(""));
  return argv;
}

std::optional<std::vector<Duration>> backoff(const Setting& setting) {
  const std::vector<Setting> written = setting.is_array() ? setting.children() : std::vector{setting};
  if (written.empty()) setting.error("must have at least one duration");
  std::vector<Duration> delays;
  delays.reserve(written.size());
  for (const Setting& each : written) delays.push_back(DurationFrom{0s}(each).value_or(0s));
  return delays;
}

std::optional<ByName<std::string>> environment(const Setting& setting) {
  if (!setting.is_table()) {
    setting.wrong_type(R"(a table such as { MODEL = "small" })");
    return std::nullopt;
  }
  ByName<std::string> variables;
  for (const Setting& variable : setting.children()) {
    const std::string_view key = variable.key();
    if (key.empty() || key.find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
      // Not by its own path: what follows the = may be a secret.
      variable.error_at_key(setting.path() + ": a variable's name must not be empty or contain = or NUL");
    } else if (auto value = text_without_nul(variable, "a string in quotes")) {
      if (has_stray_reference(*value)) {
        variable.warning("only ${NAME} is expanded, so this ${ stays as it is; write $${ if that is meant");
      }
      variables.emplace(key, std::move(*value));
    }
  }
  return variables;
}

std::optional<ByName<std::string>> events(const Setting& setting) {
  if (!setting.is_table()) {
    setting.wrong_type(R"(a table of events and steps, such as { approve = "publish" })");
    return std::nullopt;
  }
  const std::vector<Setting> written = setting.children();
  if (written.empty()) setting.error("must list at least one event, or the run would wait for ever");
  ByName<std::string> steps;
  for (const Setting& event : written) {
    check_key_is_name(event, "event");
    if (auto step = name(event)) steps.emplace(event.key(), std::move(*step));
  }
  return steps;
}

std::optional<FailureLimit> failure_limit(const Setting& setting) {
  const auto text = setting.string();
  if (!text) {
    const auto count = whole_between(setting, 0, max_budget);
    return count ? std::optional(FailureLimit{*count}) : std::nullopt;
  }
  double percent = 0;
  const char* end = text->data() + text->size();
  const auto [stop, fault] = std::from_chars(text->data(), end, percent, std::chars_format::fixed);
  if (fault == std::errc{} && trimmed({stop, end}) == "%" && percent >= 0 && percent <= 100) {
    return FailureLimit{std::llround(percent / 100 * FailureLimit::whole_share), true};
  }
  setting.error(
      fmt::format(R"(must be a number without quotes, or a share from "0%" to "100%", not {})", excerpt(*text)));
  return std::nullopt;
}

void check_key_is_name(const Setting& entry, std::string_view what) {
  try {
    check_name(fmt::format("the {}'s name", what), entry.key());
  } catch (const InputError& fault) {
    // TOML has made these of a backslash and a letter, as in "App\tasks\notify".
    const bool has_escape = entry.key().find_first_of("\b\t\n\f\r") != std::string_view::npos;
    entry.error_at_key(
        fmt::format("{}{}", fault.what(), has_escape ? "; to keep a backslash, use 'single quotes'" : ""));
  }
}

}  // namespace queue::rule
