// The kinds of value that a key takes. Each rule gives the value, or reports why not and gives nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/setting.hpp"

namespace queue::rule {

[[nodiscard]] std::optional<std::int64_t> whole_between(const Setting& setting, std::int64_t min, std::int64_t max);

template <class Number>
struct Whole {
  Number min;
  Number max;
  std::optional<Number> operator()(const Setting& setting) const {
    const auto number = whole_between(setting, min, max);
    return number ? std::optional(static_cast<Number>(*number)) : std::nullopt;
  }
};

/// "auto" gives nothing, and is no error.
struct WholeOrAuto {
  int min;
  int max;
  std::optional<int> operator()(const Setting& setting) const;
};

struct DurationFrom {
  Duration min;
  std::optional<Duration> operator()(const Setting& setting) const;
};

struct SizeFrom {
  Bytes min;
  std::optional<Bytes> operator()(const Setting& setting) const;
};

[[nodiscard]] std::optional<Bytes> memory_size(const Setting& setting);
[[nodiscard]] std::optional<Rate> rate(const Setting& setting);
[[nodiscard]] std::optional<bool> boolean(const Setting& setting);
[[nodiscard]] std::optional<std::string> name(const Setting& setting);
[[nodiscard]] std::optional<std::string> text(const Setting& setting);
[[nodiscard]] std::optional<std::string> string_or_number(const Setting& setting);
[[nodiscard]] std::optional<std::string> json(const Setting& setting);
[[nodiscard]] std::optional<std::string> name_space(const Setting& setting);
[[nodiscard]] std::optional<std::string> version(const Setting& setting);
[[nodiscard]] std::optional<std::string> path(const Setting& setting);
[[nodiscard]] std::optional<std::string> server_name(const Setting& setting);
[[nodiscard]] std::optional<std::string> redis_url(const Setting& setting);
[[nodiscard]] std::optional<HostProfile> profile(const Setting& setting);
[[nodiscard]] std::optional<HandlerMode> mode(const Setting& setting);
[[nodiscard]] std::optional<Framework> framework(const Setting& setting);
[[nodiscard]] std::optional<std::vector<std::string>> queue_names(const Setting& setting);
[[nodiscard]] std::optional<std::vector<std::string>> command(const Setting& setting);
[[nodiscard]] std::optional<std::vector<Duration>> backoff(const Setting& setting);
[[nodiscard]] std::optional<ByName<std::string>> environment(const Setting& setting);
[[nodiscard]] std::optional<ByName<std::string>> events(const Setting& setting);
[[nodiscard]] std::optional<FailureLimit> failure_limit(const Setting& setting);

/// For a table whose keys are names, such as [handlers]; `what` is "handler".
void check_key_is_name(const Setting& entry, std::string_view what);

}  // namespace queue::rule
