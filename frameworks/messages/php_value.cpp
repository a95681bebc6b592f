#include "frameworks/messages/php_value.hpp"

#include <charconv>

namespace queue {
namespace {

constexpr std::size_t no_php_value = std::string_view::npos;

/// A scalar, the head of an array or an object up to its brace, a closing brace, or a whole custom object.
struct PhpToken {
  char kind = '\0';          ///< PHP's letter, or NUL for what is ill-formed
  std::string_view text;     ///< a scalar's text, or a class's name
  std::string_view payload;  ///< what a custom object's serialize method returned
  std::size_t end = 0;
  [[nodiscard]] bool opens() const { return kind == 'a' || kind == 'O'; }
};

/// Takes the parts of one token off a text. Once a part is not there, the token is ill-formed.
class PhpTokenReader {
 public:
  PhpTokenReader(std::string_view whole, std::size_t at) : size_(whole.size()), rest_(whole.substr(at)) {}

  PhpToken read() {
    PhpToken token{.kind = rest_.front()};
    rest_.remove_prefix(1);
    switch (token.kind) {
      case '}': break;
      case 'N': need(";"); break;
      case 'b':
      case 'i':
      case 'd':
      case 'r':
      case 'R':
        need(":");
        token.text = bytes(rest_.find(';'));
        need(";");
        break;
      case 's':
      case 'E': token.text = counted_bytes(":\"", "\";"); break;
      case 'C':
        token.text = counted_bytes(":\"", "\"");
        token.payload = counted_bytes(":{", "}");
        break;
      case 'O': token.text = counted_bytes(":\"", "\""); [[fallthrough]];
      case 'a':
        count();
        need(":{");
        break;
      default: return {};
    }
    token.end = size_ - rest_.size();
    return fits_ ? token : PhpToken{};
  }

 private:
  std::string_view bytes(std::size_t length) {
    fits_ = fits_ && length <= rest_.size();
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void need(std::string_view marks) { fits_ = bytes(marks.size()) == marks && fits_; }

  std::size_t count() {
    need(":");
    std::size_t number = 0;
    const auto [stop, fault] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    fits_ = fits_ && fault == std::errc{};
    rest_.remove_prefix(static_cast<std::size_t>(stop - rest_.data()));
    return number;
  }

  std::string_view counted_bytes(std::string_view before, std::string_view after) {
    const std::size_t length = count();
    need(before);
    const std::string_view taken = bytes(length);
    need(after);
    return taken;
  }

  std::size_t size_;
  std::string_view rest_;
  bool fits_ = true;
};

PhpToken php_token(std::string_view whole, std::size_t at) {
  return at < whole.size() ? PhpTokenReader(whole, at).read() : PhpToken{};
}

std::size_t end_of_php_value(std::string_view whole, std::size_t at) {
  std::size_t depth = 0;
  do {
    const PhpToken token = php_token(whole, at);
    if (token.kind == '\0' || (token.kind == '}' && depth == 0)) return no_php_value;
    if (token.opens()) ++depth;
    if (token.kind == '}') --depth;
    at = token.end;
  } while (depth > 0);
  return at;
}

/// Most custom objects return serialize() of an array. This is where that starts, if the payload looks like it.
std::size_t inner_php_value(const PhpToken& custom) {
  const PhpToken first = php_token(custom.payload, 0);
  const bool is_value = first.opens() ? custom.payload.ends_with('}') : first.end == custom.payload.size();
  return first.kind != '\0' && first.kind != '}' && is_value ? custom.end - 1 - custom.payload.size() : no_php_value;
}

/// PHP numbers the values from 1 as it meets them, those within a custom object too. Keys and `R` get no number.
std::size_t numbered_php_value(std::string_view whole, std::string_view digits) {
  std::size_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  bool is_key = false;
  for (std::size_t at = 0; number > 0;) {
    const PhpToken token = php_token(whole, at);
    if (token.kind == '\0') break;
    if (!is_key && token.kind != 'R' && --number == 0) return at;
    const std::size_t inner = token.kind == 'C' ? inner_php_value(token) : no_php_value;
    is_key = token.kind == '}' || (!is_key && inner == no_php_value);
    at = inner == no_php_value ? token.end : inner;
  }
  return no_php_value;
}

/// `R` may lead to any value, even an `r`, which leads only to an object.
std::size_t without_php_references(std::string_view whole, std::size_t at) {
  if (const PhpToken token = php_token(whole, at); token.kind == 'R') at = numbered_php_value(whole, token.text);
  const PhpToken token = php_token(whole, at);
  if (token.kind != 'r') return at;
  at = numbered_php_value(whole, token.text);
  const char kind = php_token(whole, at).kind;
  return kind == 'O' || kind == 'C' || kind == 'E' ? at : no_php_value;
}

}  // namespace

PhpValue PhpValue::child(std::string_view key) const {
  PhpToken holder = php_token(whole_, at_);
  const std::string_view own_class = holder.text;
  if (holder.kind == 'C') holder = php_token(whole_, inner_php_value(holder));
  std::size_t found = no_php_value;
  for (std::size_t at = holder.opens() ? holder.end : no_php_value;;) {
    const PhpToken entry = php_token(whole_, at);
    if (entry.kind != 's' && entry.kind != 'i') break;
    // A protected property's key is NUL * NUL name, and a private one's has its class for the star.
    std::string_view name = entry.text;
    std::string_view scope = "*";
    if (const std::size_t mark = name.find('\0', 1);
        !own_class.empty() && name.starts_with('\0') && mark != no_php_value) {
      scope = name.substr(1, mark - 1);
      name.remove_prefix(mark + 1);
    }
    if (name == key) {
      found = entry.end;
      // A parent's private property counts only if the class has none of that name.
      if (scope == "*" || scope == own_class) break;
    }
    at = end_of_php_value(whole_, entry.end);
  }
  return {whole_, without_php_references(whole_, found)};
}

std::string_view PhpValue::class_name() const {
  const PhpToken token = php_token(whole_, at_);
  return token.kind == 'O' || token.kind == 'C' ? token.text : std::string_view();
}

std::optional<std::string> PhpValue::text() const {
  const PhpToken token = php_token(whole_, at_);
  switch (token.kind) {
    case 's':
    case 'i':
    case 'd': return std::string(token.text);
    case 'b': return token.text == "0" ? "false" : "true";
    case 'E': return std::string(token.text.substr(token.text.find(':') + 1));
    default: return std::nullopt;
  }
}

}  // namespace queue
