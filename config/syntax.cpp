#include "config/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/utf8.hpp"

namespace queue {
namespace {

constexpr std::size_t max_toml_depth = 32;

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

Position position_after(std::string_view before) {
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char each) { return (static_cast<unsigned char>(each) & 0xc0U) != 0x80; };
  return {static_cast<std::uint32_t>(1 + std::count(before.begin(), before.end(), '\n')),
          static_cast<std::uint32_t>(1 + std::count_if(line.begin(), line.end(), starts_character))};
}

std::string_view line_numbered(std::string_view text, std::uint32_t number) {
  for (; number > 1; --number) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

/// The place after the string that opens at `start`.
std::size_t end_of_toml_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const std::string_view closer = text.substr(start, text.substr(start).starts_with(triple) ? 3 : 1);
  for (std::size_t at = start + closer.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (closer.size() == 1 && (text[at] == quote || text[at] == '\n')) {
      return at + 1;
    } else if (text.substr(at).starts_with(closer)) {
      return std::min(text.find_first_not_of(quote, at), text.size());
    }
  }
  return text.size();
}

void screen_nesting(std::string_view text, Diagnostics& diagnostics) {
  std::size_t brackets = 0;
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char each = text[at];
    if (each == '.') ++dots;
    if (each == '\n' || each == '=' || each == ',') dots = 0;
    if (each == '[' || each == '{') ++brackets;
    if ((each == ']' || each == '}') && brackets > 0) --brackets;
    if (std::max(brackets, dots) > max_toml_depth) {
      diagnostics.error(position_after(text.substr(0, at)),
                        fmt::format("nesting is deeper than the limit of {}", max_toml_depth));
      return;
    }
    if (each == '#') {
      at = text.find('\n', at);
    } else {
      at = each == '"' || each == '\'' ? end_of_toml_string(text, at) : at + 1;
    }
  }
}

std::string_view remedy_for(std::string_view description, std::string_view line) {
  if (mentions(description, "escape sequence")) return R"(; write a backslash as \\, or use 'single quotes')";
  if (mentions(description, "redefine")) return "";
  if (mentions(description, "after '\\r'")) return "; save the file with LF or CRLF line endings";
  if (mentions(line, "“") || mentions(line, "”") || mentions(line, "‘")) return "; use straight quotes, not curly ones";
  if (mentions(line, "\xc2\xa0")) return "; the line has a no-break space";
  if (mentions(description, "saw '\\n'") || mentions(description, "saw '\\r'")) return "";
  if (mentions(description, "array")) return "; is a comma or a closing ] missing?";
  if (mentions(line, "True") || mentions(line, "False")) return "; true and false are in lower case";
  if (mentions(description, "saw ';'") || mentions(description, "saw '/'")) return "; a comment starts with #";
  if (mentions(description, "saw ','") && mentions(description, "key-value")) {
    return "; write numbers as 1000 or 1.5, and lists in [brackets]";
  }
  if (mentions(description, "table header") && mentions(line, "\\")) {
    return R"(; a name with a backslash goes in single quotes, as in [handlers.app.jobs.'App\Jobs\Summarize'])";
  }
  if (mentions(description, "table header"))
    return R"(; a name with other characters than letters, digits, _ and - goes in quotes, as in [groups."tenant:*"])";
  if (mentions(description, "string")) return "; is a closing quote missing?";
  if (mentions(description, "inline table")) return "; a { table } stays on one line, with no comma at its end";
  const std::size_t equals = line.find('=');
  const std::string_view value = equals == std::string_view::npos ? "" : trimmed(line.substr(equals + 1));
  if (!value.empty() && !mentions("\"'[{", value.substr(0, 1))) {
    return R"(; text, durations, sizes and rates go in quotes, as in "30s")";
  }
  return "";
}

}  // namespace

void screen_toml(std::string_view text, Diagnostics& diagnostics) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    diagnostics.error({}, "the file is UTF-16; save it as UTF-8");
    return;
  }
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = utf8::first_character(text.substr(at)).length;
    if (length == 0) {
      diagnostics.error(position_after(text.substr(0, at)), "this is not UTF-8; save the file as UTF-8");
      return;
    }
    at += length;
  }
  screen_nesting(text, diagnostics);
}

std::string explain_syntax_error(std::string_view text, Position position, std::string_view description) {
  constexpr std::string_view preamble = "Error while parsing ";
  const std::string_view line = line_numbered(text, position.line);
  const std::string_view remedy = remedy_for(description, line);
  if (description.starts_with(preamble)) description.remove_prefix(preamble.size());
  if (mentions(line, "@") || mentions(line, "://") || mentions(lowercase(line), "password")) {
    // The parser shows what it met after "saw", or else in the message's first quotes.
    const std::size_t saw = description.find(", saw");
    description = description.substr(0, saw != std::string_view::npos ? saw : description.find(" '"));
  }
  return fmt::format("bad TOML {}{}", printable(description), remedy);
}

}  // namespace queue
