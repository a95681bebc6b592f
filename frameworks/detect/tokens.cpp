#include "frameworks/detect/tokens.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace queue {
namespace {

bool is_word_character(char each) {
  return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z') || (each >= '0' && each <= '9') || each == '_';
}

std::size_t word_length(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_word_character) - text.begin());
}

std::size_t length_through(std::string_view text, std::string_view closer, std::size_t from) {
  const std::size_t at = text.find(closer, from);
  return at == std::string_view::npos ? text.size() : at + closer.size();
}

/// Of the comment or Python docstring that the text starts with, or 0.
std::size_t comment_length(std::string_view text, Language language) {
  const bool is_php = language == Language::php;
  if (is_php && text.starts_with("/*")) return length_through(text, "*/", 2);
  if (language == Language::python && (text.starts_with(R"(""")") || text.starts_with("'''"))) {
    return length_through(text, text.substr(0, 3), 3);
  }
  const bool is_comment =
      is_php ? text.starts_with("//") || (text.starts_with('#') && !text.starts_with("#[")) : text.starts_with('#');
  return is_comment ? std::min(text.find('\n'), text.size()) : 0;
}

/// A string ends with its line at the latest, so that an apostrophe in a heredoc or a pattern spoils no more.
std::size_t read_quoted(std::string_view text, std::string& content) {
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text.front()) return at + 1;
    if (text[at] == '\\' && at + 1 < text.size() && (text[at + 1] == '\\' || text[at + 1] == text.front())) ++at;
    content += text[at];
  }
  return at;
}

}  // namespace

std::vector<Token> tokens_of(std::string_view source, Language language) {
  std::vector<Token> tokens;
  Token next{.starts_line = true};
  bool follows_name = false;
  for (std::size_t length = 0; !source.empty(); source.remove_prefix(length)) {
    const char first = source.front();
    length = comment_length(source, language);
    if (length > 0) continue;
    length = 1;
    if (static_cast<unsigned char>(first) <= ' ') {
      next.starts_line = next.starts_line || first == '\n';
      next.is_indented = first != '\n';
      follows_name = false;
      continue;
    }
    const std::size_t symbol =
        language == Language::ruby && first == ':' && !follows_name ? word_length(source.substr(1)) : 0;
    next.is_string = first == '"' || first == '\'' || symbol > 0;
    if (symbol > 0) {
      next.text = source.substr(1, symbol);
      length += symbol;
    } else if (next.is_string) {
      length = read_quoted(source, next.text);
    } else {
      const bool is_pair = source.starts_with("=>") || source.starts_with("->") || source.starts_with("::");
      length = is_pair ? 2 : std::max(length, word_length(source));
      next.text = source.substr(0, length);
    }
    follows_name = next.is_string || is_word_character(first);
    tokens.push_back(std::move(next));
    next = {};
  }
  return tokens;
}

std::vector<Tokens> after_each(Tokens tokens, std::initializer_list<std::string_view> texts) {
  std::vector<std::vector<std::string_view>> choices;
  for (const std::string_view text : texts) choices.push_back(split(text, '|'));
  const auto fits = [](const auto& choice, const Token& token) { return std::ranges::count(choice, token.text) > 0; };
  std::vector<Tokens> found;
  for (; tokens.size() > choices.size(); tokens = tokens.subspan(1)) {
    if (std::equal(choices.begin(), choices.end(), tokens.begin(), fits))
      found.push_back(tokens.subspan(choices.size()));
  }
  return found;
}

std::vector<std::string> strings_after(Tokens tokens, std::initializer_list<std::string_view> texts) {
  std::vector<std::string> strings;
  for (const Tokens rest : after_each(tokens, texts)) {
    const bool goes_on =
        rest.size() > 1 && !rest[1].starts_line && (rest[1].is(".") || rest[1].is("+") || rest[1].is("%"));
    if (rest.front().is_string && !goes_on) strings.push_back(rest.front().text);
  }
  return strings;
}

Tokens first_expression(Tokens tokens, Language language) {
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const bool ends_line = at > 0 && token.starts_line && language != Language::php;
    if (depth == 0 && (token.is(",") || token.is(";") || ends_line)) return tokens.first(at);
    if (token.is("(") || token.is("[") || token.is("{")) ++depth;
    if ((token.is(")") || token.is("]") || token.is("}")) && --depth < 0) return tokens.first(at);
  }
  return tokens;
}

std::vector<Tokens> expressions_after(Tokens tokens, std::initializer_list<std::string_view> texts, Language language) {
  std::vector<Tokens> expressions;
  for (const Tokens rest : after_each(tokens, texts)) {
    if (!expressions.empty() && rest.begin() < expressions.back().end()) continue;
    if (const Tokens found = first_expression(rest, language); !found.empty()) expressions.push_back(found);
  }
  return expressions;
}

bool is_plain_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char each) {
    return is_word_character(each) || std::string_view("-./:,=@+").find(each) != std::string_view::npos;
  });
}

}  // namespace queue
