#include "frameworks/detect/php_config.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace queue {
namespace {

constexpr int max_php_call_depth = 16;

/// The expressions between the bracket that the tokens start with and its closer.
std::vector<Tokens> php_items(Tokens tokens) {
  std::vector<Tokens> items;
  do {
    tokens = tokens.subspan(1);
    items.push_back(first_expression(tokens, Language::php));
    tokens = tokens.subspan(items.back().size());
  } while (!tokens.empty() && tokens.front().is(","));
  return items;
}

Tokens php_member(Tokens array, std::string_view key) {
  if (!array.empty() && array.front().is("array")) array = array.subspan(1);
  if (array.empty() || !(array.front().is("[") || array.front().is("("))) return {};
  for (const Tokens item : php_items(array)) {
    if (item.size() > 2 && item[0].text == key && item[1].is("=>")) return item.subspan(2);
  }
  return {};
}

/// Str::slug, for ASCII. It spells other letters out by a table of its own.
std::optional<std::string> php_slug(std::string_view title, const std::string& separator) {
  std::string slug;
  bool is_apart = false;
  for (const char each : lowercase(title)) {
    if (static_cast<unsigned char>(each) >= 0x80) return std::nullopt;
    const bool is_kept = (each >= 'a' && each <= 'z') || (each >= '0' && each <= '9');
    is_apart = is_apart || each == ' ' || each == '-' || each == '_' || each == '@';
    if (!is_kept && each != '@') continue;
    if (is_apart && !slug.empty()) slug += separator;
    slug += is_kept ? std::string(1, each) : "at";
    is_apart = !is_kept;
  }
  return slug;
}

PhpSetting php_expression(const Project& project, Tokens tokens, int depth);

PhpSetting php_call(const Project& project, std::string_view function, const std::vector<Tokens>& arguments,
                    int depth) {
  const PhpSetting first = php_expression(project, arguments.front(), depth);
  PhpSetting second = php_expression(project, arguments.size() > 1 ? arguments[1] : Tokens(), depth);
  if (function == "env" && first.value) {
    const auto value = project.variable(*first.value);
    if (value) second = {.value = lowercase(*value) == "null" || *value == "(null)" ? std::nullopt : value};
    if (value || second.variable.empty() || !project.variable(second.variable)) second.variable = *first.value;
    return second;
  }
  if (function != "slug" || !first.is_understood) return {.is_understood = false};
  const auto slug = php_slug(first.value.value_or(""), second.value.value_or("-"));
  return {.value = slug, .is_understood = slug.has_value()};
}

/// Takes a string, a number, null or a call off the front.
PhpSetting take_php_term(const Project& project, Tokens& tokens, int depth) {
  if (tokens.size() > 3 && tokens[0].is("(") && tokens[2].is(")")) tokens = tokens.subspan(3);  // a cast
  while (tokens.size() > 2 && (tokens[0].is("\\") || tokens[1].is("\\") || tokens[1].is("::"))) {
    tokens = tokens.subspan(tokens[0].is("\\") ? 1 : 2);
  }
  const Token& first = tokens.front();
  tokens = tokens.subspan(1);
  if (first.is_string) return {.value = first.text, .is_understood = first.text.find('$') == std::string::npos};
  if (first.text.front() >= '0' && first.text.front() <= '9') return {first.text};
  if (tokens.empty() || !tokens.front().is("(")) return {.is_understood = first.is("null")};
  const std::vector<Tokens> arguments = php_items(tokens);
  std::size_t length = 1;
  for (const Tokens argument : arguments) length += argument.size() + 1;
  tokens = tokens.subspan(std::min(length, tokens.size()));
  return php_call(project, first.text, arguments, depth + 1);
}

PhpSetting php_expression(const Project& project, Tokens tokens, int depth) {
  if (tokens.empty() || depth > max_php_call_depth) return {.is_understood = tokens.empty()};
  PhpSetting whole = take_php_term(project, tokens, depth);
  while (whole.is_understood && tokens.size() > 1 && tokens.front().is(".")) {
    tokens = tokens.subspan(1);
    const PhpSetting next = take_php_term(project, tokens, depth);
    whole = {.value = std::move(whole.value).value_or("") + next.value.value_or(""),
             .is_understood = next.is_understood};
  }
  return whole.is_understood && tokens.empty() ? whole : PhpSetting{.variable = whole.variable, .is_understood = false};
}

}  // namespace

Tokens php_entry(Tokens file, std::initializer_list<std::string_view> keys) {
  const auto returns = after_each(file, {"return"});
  const auto outermost = std::ranges::find_if(returns, [](Tokens rest) { return !(rest.data() - 1)->is_indented; });
  if (returns.empty()) return {};
  Tokens entry = outermost == returns.end() ? returns.front() : *outermost;
  for (const std::string_view key : keys) entry = php_member(entry, key);
  return entry;
}

PhpSetting php_setting(const Project& project, Tokens expression) { return php_expression(project, expression, 0); }

}  // namespace queue
