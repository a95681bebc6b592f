#include "config/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/input_limits.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

std::string without_credentials(std::string_view message) {
  const std::size_t scheme_end = message.find("://");
  if (scheme_end == std::string_view::npos) return std::string(message);
  const std::string_view rest = message.substr(scheme_end + 3);
  // An excerpt may have been cut before its @.
  std::size_t end = rest.rfind("...\"");
  if (const std::size_t at = rest.rfind('@'); end == std::string_view::npos || (at < rest.size() && at > end)) end = at;
  if (end == std::string_view::npos) return std::string(message);
  return fmt::format("{}://***{}", message.substr(0, scheme_end), rest.substr(end));
}

}  // namespace

Diagnostics::Diagnostics(std::string_view file) : file_(printable(file)) {}

void Diagnostics::error(Position position, std::string_view message) {
  errors_.emplace_back(position, without_credentials(message));
}

void Diagnostics::warning(Position position, std::string_view message) {
  warnings_.emplace_back(position, "warning: " + without_credentials(message));
}

void Diagnostics::throw_errors() const {
  if (errors_.empty()) return;
  std::string text;
  for (const std::string& line : lines(errors_)) text.append(text.empty() ? "" : "\n").append(line);
  throw InputError(text);
}

std::vector<std::string> Diagnostics::lines(Notes notes) const {
  std::sort(notes.begin(), notes.end());
  std::vector<std::string> result;
  result.reserve(notes.size());
  for (const auto& [position, message] : notes) {
    result.push_back(fmt::format("{}:{}:{}: {}", file_, position.line, position.column, message));
  }
  return result;
}

std::string key_path(std::string_view table, std::string_view key) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const bool is_bare = !key.empty() && key.size() <= max_name_bytes && key.find_first_not_of(bare) == std::string::npos;
  return fmt::format("{}{}{}", table, table.empty() ? "" : ".",
                     is_bare ? std::string(key) : excerpt(key, max_name_bytes));
}

}  // namespace queue
