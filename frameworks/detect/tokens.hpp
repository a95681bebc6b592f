// Ruby, Python and PHP as a row of tokens: enough to find settings that are written plainly, and none in a comment.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

struct Token {
  std::string text;        ///< a word, a mark, "=>", "->" or "::"; of a string or a Ruby symbol, what it holds
  bool is_string = false;  ///< or a symbol
  bool starts_line = false;
  bool is_indented = false;
  [[nodiscard]] bool is(std::string_view code) const { return !is_string && text == code; }
};
using Tokens = std::span<const Token>;

enum class Language : std::uint8_t { ruby, python, php };

[[nodiscard]] std::vector<Token> tokens_of(std::string_view source, Language language);

/// All that follows each place where the tokens have these texts, in quotes or not. "a|b" is either.
[[nodiscard]] std::vector<Tokens> after_each(Tokens tokens, std::initializer_list<std::string_view> texts);

/// The strings that come first in `after_each`.
[[nodiscard]] std::vector<std::string> strings_after(Tokens tokens, std::initializer_list<std::string_view> texts);

/// The expression that the tokens start with: up to a comma or closing bracket of what holds it, or else its line's
/// end in Ruby and Python.
[[nodiscard]] Tokens first_expression(Tokens tokens, Language language);

/// The `first_expression` of each of `after_each`, but none that is within another, so that time stays linear.
[[nodiscard]] std::vector<Tokens> expressions_after(Tokens tokens, std::initializer_list<std::string_view> texts,
                                                    Language language);

/// Whether a shell takes it as it is.
[[nodiscard]] bool is_plain_word(std::string_view text);

}  // namespace queue
