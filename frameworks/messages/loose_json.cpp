#include "frameworks/messages/loose_json.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iterator>

#include "core/utf8.hpp"

namespace queue::loose_json {
namespace {

/// Takes values off the front of a text. What is not well-formed gives an empty value.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool take(char mark) {
    const bool found = next() == mark;
    if (found) ++at_;
    return found;
  }

  [[nodiscard]] bool is_done() { return next(), at_ == text_.size(); }

  /// With the colon after it.
  std::string_view key() {
    if (next() != '"') return {};
    const std::size_t start = at_;
    if (!skip_string()) return {};
    const std::string_view found = text_.substr(start, at_ - start);
    return take(':') ? found : std::string_view();
  }

  std::string_view value() {
    const char first = next();
    const std::size_t start = at_;
    const bool is_sound = first == '{' || first == '[' ? skip_nested() : skip_scalar();
    return is_sound ? text_.substr(start, at_ - start) : std::string_view();
  }

 private:
  /// The byte after any space, or NUL at the end.
  char next() {
    for (; at_ < text_.size(); ++at_) {
      const char each = text_[at_];
      if (each > ' ' || (each != ' ' && each != '\n' && each != '\r' && each != '\t')) return each;
    }
    return '\0';
  }

  bool skip_string() {
    while ((at_ = text_.find('"', at_ + 1)) != std::string_view::npos) {
      std::size_t before = at_;
      while (text_[before - 1] == '\\') --before;
      if ((at_ - before) % 2 == 0) return ++at_, true;
    }
    at_ = text_.size();
    return false;
  }

  bool skip_word(std::string_view word) {
    const bool found = text_.substr(at_).starts_with(word);
    if (found) at_ += word.size();
    return found;
  }

  bool skip_digits() {
    const std::size_t start = at_;
    while (at_ < text_.size() && text_[at_] >= '0' && text_[at_] <= '9') ++at_;
    return at_ > start;
  }

  bool skip_number() {
    skip_word("-");
    if (!skip_digits()) return skip_word("Infinity");
    if (skip_word(".") && !skip_digits()) return false;
    if (!skip_word("e") && !skip_word("E")) return true;
    if (!skip_word("+")) skip_word("-");
    return skip_digits();
  }

  bool skip_scalar() {
    switch (next()) {
      case '"': return skip_string();
      case 'n': return skip_word("null");
      case 't': return skip_word("true");
      case 'f': return skip_word("false");
      case 'N': return skip_word("NaN");
      default: return skip_number();
    }
  }

  bool skip_nested() {
    std::string closers;
    while (true) {
      const char first = next();
      const bool opens = first == '{' || first == '[';
      if (opens) {
        ++at_;
        closers += first == '{' ? '}' : ']';
      } else if (!skip_scalar()) {
        return false;
      }
      if (!opens || next() == closers.back()) {
        while (take(closers.back())) {
          closers.pop_back();
          if (closers.empty()) return true;
        }
        if (!take(',')) return false;
      }
      if (closers.back() == '}' && key().empty()) return false;
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

/// The number that all of `digits` spells.
template <class Number>
std::optional<Number> number_in(std::string_view digits, int base) {
  Number number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, fault] = std::from_chars(digits.data(), end, number, base);
  return fault == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

/// Of the \uXXXX that `text` starts with.
std::optional<std::uint32_t> code_unit(std::string_view text) {
  return text.size() >= 6 && text.starts_with("\\u") ? number_in<std::uint32_t>(text.substr(2, 4), 16) : std::nullopt;
}

/// Appends what the escape at the start of `text` stands for, and returns its length.
std::size_t unescape(std::string_view text, std::string& out) {
  auto code = code_unit(text);
  if (!code) {
    const std::size_t letter = std::string_view("bfnrt").find(text[1]);
    out += letter == std::string_view::npos ? text[1] : "\b\f\n\r\t"[letter];
    return 2;
  }
  const std::uint32_t low = *code >> 10U == 0x36 ? code_unit(text.substr(6)).value_or(0) : 0;
  const bool is_pair = low >> 10U == 0x37;
  if (is_pair) code = 0x10000 + ((*code & 0x3ffU) << 10U) + (low & 0x3ffU);
  boost::nowide::utf::utf_traits<char>::encode(*code, std::back_inserter(out));
  return is_pair ? 12 : 6;
}

/// The element at `index`, or the last one.
std::string_view element(std::string_view array, std::optional<std::size_t> index) {
  Scanner scanner(array);
  if (!scanner.take('[')) return {};
  for (std::size_t at = 0;; ++at) {
    const std::string_view value = scanner.value();
    if (value.empty() || at == index) return value;
    if (!scanner.take(',')) return index ? std::string_view() : value;
  }
}

}  // namespace

bool find_members(std::string_view text, std::span<const std::string_view> keys, std::span<std::string_view> values) {
  Scanner scanner(text);
  if (!scanner.take('{')) return false;
  if (scanner.take('}')) return scanner.is_done();
  std::string decoded;
  do {
    const std::string_view key = scanner.key();
    const std::string_view value = key.empty() ? key : scanner.value();
    if (value.empty()) return false;
    std::string_view name = key.substr(1, key.size() - 2);
    if (name.find('\\') != std::string_view::npos) name = decoded = string_value(key);
    const auto wanted = std::ranges::find(keys, name);
    if (wanted != keys.end()) values[static_cast<std::size_t>(wanted - keys.begin())] = value;
  } while (scanner.take(','));
  return scanner.take('}') && scanner.is_done();
}

std::string_view child(std::string_view value, std::string_view step) {
  if (Scanner(value).take('{')) return members(value, step)[0];
  const auto index = number_in<std::size_t>(step, 10);
  return index ? element(value, index) : std::string_view();
}

std::string_view last_element(std::string_view array) { return element(array, std::nullopt); }

bool is_object(std::string_view text) { return find_members(text, {}, {}); }

std::string string_value(std::string_view value) {
  std::string bytes;
  if (!value.starts_with('"')) return bytes;
  std::string_view rest = value.substr(1, value.size() - 2);
  bytes.reserve(rest.size());
  for (std::size_t at = 0; (at = rest.find('\\')) != std::string_view::npos;) {
    bytes += rest.substr(0, at);
    rest.remove_prefix(at + unescape(rest.substr(at), bytes));
  }
  bytes += rest;
  return bytes;
}

std::optional<std::string> scalar_text(std::string_view value) {
  if (value.empty() || value == "null" || value.front() == '{' || value.front() == '[') return std::nullopt;
  return value.front() == '"' ? string_value(value) : std::string(value);
}

}  // namespace queue::loose_json
