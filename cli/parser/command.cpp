#include "cli/parser/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {

std::int64_t parse_integer(std::string_view what, std::string_view text, std::int64_t min, std::int64_t max) {
  const auto digits = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end() || number < min || number > max) {
    throw InputError(fmt::format("{} must be a whole number from {} to {}, not {}", what, min, max, excerpt(text)));
  }
  return number;
}

std::optional<std::string> Arguments::text(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

std::vector<std::string> Arguments::list(std::string_view key) const {
  std::vector<std::string> words;
  std::istringstream all(text(key).value_or(""));
  for (std::string word; std::getline(all, word, '\0');) words.push_back(word);
  return words;
}

std::optional<std::string> Arguments::name(std::string_view key) const {
  auto given = text(key);
  if (given) check_name(key, *given);
  return given;
}

std::optional<std::int64_t> Arguments::integer(std::string_view key, std::int64_t min, std::int64_t max) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  return parse_integer(key, *given, min, max);
}

std::optional<Duration> Arguments::duration(std::string_view key) const {
  const auto given = text(key);
  if (!given) return std::nullopt;
  return naming(key, [&] { return parse_duration(*given); });
}

std::optional<std::string> Arguments::choice(std::string_view key, const std::vector<std::string_view>& words) const {
  auto given = text(key);
  if (given && std::ranges::find(words, *given) == words.end()) {
    throw InputError(fmt::format("{} must be one of {}, not {}", key, fmt::join(words, ", "), excerpt(*given)));
  }
  return given;
}

void Arguments::refuse_together(std::string_view key, std::string_view other) const {
  if (has(key) && has(other)) throw InputError(fmt::format("{} and {} cannot be used together", key, other));
}

}  // namespace queue
