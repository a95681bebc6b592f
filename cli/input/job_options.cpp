#include "cli/input/job_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/input/traceparent.hpp"
#include "core/input_limits.hpp"
#include "core/json_text.hpp"
#include "core/nearest.hpp"
#include "core/size_units.hpp"
#include "core/text.hpp"
#include "core/wall_time.hpp"

namespace queue {
namespace {

/// A value as it was written, and what to call it in an error.
struct Written {
  std::string_view what;
  std::string_view text;

  [[nodiscard]] std::string name() const {
    check_name(what, text);
    return std::string(text);
  }
  [[nodiscard]] std::int64_t amount() const { return parse_integer(what, text, 0, max_amount); }
  [[nodiscard]] std::int64_t priority() const { return parse_integer(what, text, -max_priority, max_priority); }
  [[nodiscard]] std::chrono::milliseconds time() const {
    return naming(what, [this] { return parse_time(text); }).time_since_epoch();
  }
  [[nodiscard]] std::chrono::milliseconds duration() const {
    return whole_ms(naming(what, [this] { return parse_duration(text); })) * 1ms;
  }
  [[nodiscard]] std::optional<std::string> traceparent() const { return parse_traceparent(what, text); }
  [[nodiscard]] Bytes memory() const {
    const Bytes size = naming(what, [this] { return parse_size(text); });
    if (size == Bytes{} || size > max_job_memory) {
      throw InputError(
          fmt::format("{} must be above 0 and at most {}, not {}", what, format_size(max_job_memory), excerpt(text)));
    }
    return size;
  }
};

template <auto field, auto read>
void set_option(PushOptions& options, const Written& value) {
  options.*field = (value.*read)();
}

void set_expiry(PushOptions& options, const Written& value) {
  const bool is_time = is_meant_as_time(value.text);
  options.expires_at = is_time ? std::optional(value.time()) : std::nullopt;
  options.expires_in = is_time ? std::nullopt : std::optional(value.duration());
}

struct OptionKey {
  std::string_view key;
  std::string_view flag;
  bool takes_number;
  void (*set)(PushOptions&, const Written&);
};

constexpr std::array option_keys{
    OptionKey{"queue", "--queue", false, set_option<&PushOptions::queue, &Written::name>},
    OptionKey{"group", "--group", false, set_option<&PushOptions::group, &Written::name>},
    OptionKey{"concurrency_group", "--concurrency-group", false,
              set_option<&PushOptions::concurrency_group, &Written::name>},
    OptionKey{"limit", "--limit", true, set_option<&PushOptions::limit, &Written::amount>},
    OptionKey{"cost", "--cost", true, set_option<&PushOptions::cost, &Written::amount>},
    OptionKey{"tokens", "--tokens", true, set_option<&PushOptions::tokens, &Written::amount>},
    OptionKey{"memory", "--memory", true, set_option<&PushOptions::memory, &Written::memory>},
    OptionKey{"priority", "--priority", true, set_option<&PushOptions::priority, &Written::priority>},
    OptionKey{"delay", "--delay", true, set_option<&PushOptions::delay, &Written::duration>},
    OptionKey{"unique", "--unique", false, set_option<&PushOptions::unique, &Written::name>},
    OptionKey{"unique_for", "--unique-for", true, set_option<&PushOptions::unique_for, &Written::duration>},
    OptionKey{"at", "--at", true, set_option<&PushOptions::at, &Written::time>},
    OptionKey{"expires", "--expires", true, set_expiry},
    OptionKey{"debounce", "--debounce", false, set_option<&PushOptions::debounce, &Written::name>},
    OptionKey{"max_delay", "--max-delay", true, set_option<&PushOptions::max_delay, &Written::duration>},
    OptionKey{"order", "--order", false, set_option<&PushOptions::order, &Written::name>},
    OptionKey{"traceparent", "--traceparent", false, set_option<&PushOptions::traceparent, &Written::traceparent>},
};

std::string string_of(const JsonMember& member) {
  if (!member.value.starts_with('"')) {
    throw InputError(fmt::format("{} must be a string, not {}", member.key, utf8_prefix(member.value, 40)));
  }
  return json_string_value(member.value);
}

/// Spreadsheets and data frames write the number 5 as "5" or 5.0.
std::string number_of(const JsonMember& member) {
  if (member.value.starts_with('"')) return json_string_value(member.value);
  return std::string(member.value.substr(0, member.value.size() - (member.value.ends_with(".0") ? 2 : 0)));
}

void set_option_from(const JsonMember& member, PushOptions& options) {
  const auto* option = std::ranges::find(option_keys, member.key, &OptionKey::key);
  if (option == option_keys.end()) {
    std::vector<std::string_view> known{"handler", "payload", "text"};
    for (const auto& each : option_keys) known.push_back(each.key);
    const auto hint = did_you_mean(member.key, known);
    throw InputError(fmt::format("unknown key {}{}", excerpt(member.key),
                                 hint.empty() ? "; a job's own data goes under \"payload\"" : hint));
  }
  if (member.value == "null") return;
  option->set(options, {option->key, option->takes_number ? number_of(member) : string_of(member)});
}

// jobs/lua/terms.lua refuses the same, and a test compares the two.

void check_debounce(const PushOptions& options) {
  if (!options.debounce) {
    if (options.max_delay) throw InputError("max_delay means nothing without a debounce key");
    return;
  }
  if (options.unique) {
    throw InputError("give debounce or unique, not both: one keeps a key's last payload, and the other its first");
  }
  if (options.order) {
    throw InputError("give debounce or order, not both: a replaced payload would pass the jobs pushed before it");
  }
  if (options.at) throw InputError("give debounce or at, not both: each push restarts a debounced job's delay");
  if (!options.delay) throw InputError("debounce needs a delay, for which the key must be quiet; it may be 0");
  if (options.max_delay && options.max_delay < options.delay) throw InputError("max_delay must be at least the delay");
}

void check_expiry(const PushOptions& options) {
  // One reading of the clock, so that a line which was checked is not refused when it is sent.
  static const auto now = wall_now().time_since_epoch();
  const auto deadline = options.expires_in ? now + *options.expires_in : options.expires_at;
  const auto due = options.delay > 0ms ? now + *options.delay : options.at;
  if (options.expires_in == 0ms || (deadline && due && deadline <= due)) {
    throw InputError("the job would expire before it is due; a duration in expires counts from the push");
  }
}

}  // namespace

PushOptions options_from_flags(const Arguments& arguments) {
  PushOptions options{.traceparent = selected_traceparent(arguments)};
  for (const auto& option : option_keys) {
    if (const auto text = arguments.text(option.flag)) option.set(options, {option.flag, *text});
  }
  return options;
}

NewJob job_from_line(std::string_view line, const PushOptions& defaults) {
  if (line.starts_with("\xff\xfe")) throw InputError("the text is UTF-16; save it as UTF-8");
  if (line.starts_with('[')) throw InputError("expected an object a line, not an array; jq -c '.[]' converts one");
  NewJob job{.options = defaults};
  std::optional<std::string_view> payload;
  std::optional<std::string> text;
  const auto members = json_members(line, max_line_keys);
  for (auto member = members.begin(); member != members.end(); ++member) {
    if (std::ranges::find(members.begin(), member, member->key, &JsonMember::key) != member) {
      throw InputError(fmt::format("the key {} is there twice", excerpt(member->key)));
    }
    if (member->key == "handler") {
      job.handler = Written{member->key, string_of(*member)}.name();
    } else if (member->key == "payload") {
      payload = member->value;
    } else if (member->key != "text") {
      set_option_from(*member, job.options);
    } else if (member->value != "null") {
      text = string_of(*member);
    }
  }
  if (job.handler.empty()) throw InputError("the key \"handler\" is missing");
  if (text && payload.value_or("null") != "null") throw InputError("give \"payload\" or \"text\", not both");
  job.payload = text ? std::move(*text) : std::string(payload.value_or(""));
  if (job.payload.size() > max_payload_bytes) {
    throw InputError(
        fmt::format("the payload is {} bytes long; the limit is {}MiB", job.payload.size(), max_payload_bytes >> 20));
  }
  check_options(job.options);
  return job;
}

void check_options(const PushOptions& options) {
  if (options.unique_for && !options.unique) throw InputError("unique_for means nothing without a unique key");
  check_debounce(options);
  if (options.at && options.delay) throw InputError("give at or delay, not both: each says when the job is due");
  check_expiry(options);
}

}  // namespace queue
