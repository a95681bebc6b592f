// JSON as the frameworks' own parsers take it: of any depth, with NaN and Infinity, and with any bytes in a string.
// core/json_text.hpp refuses those, and a job that its framework would run must not die of that.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace queue::loose_json {

// A value is its text in the document, and one that is absent is empty. Each call reads its argument once.

/// Sets each of `values` to the last member under its key. False unless `text` is one well-formed object.
[[nodiscard]] bool find_members(std::string_view text, std::span<const std::string_view> keys,
                                std::span<std::string_view> values);

/// For structured bindings. All are absent unless `text` is an object.
template <class... Keys>
[[nodiscard]] auto members(std::string_view text, Keys... keys) {
  std::array<std::string_view, sizeof...(Keys)> values;
  return find_members(text, std::array{std::string_view(keys)...}, values) ? values : decltype(values){};
}

/// An object's member, or an array's element if `step` is a number.
[[nodiscard]] std::string_view child(std::string_view value, std::string_view step);

[[nodiscard]] std::string_view last_element(std::string_view array);

[[nodiscard]] bool is_object(std::string_view text);

/// A string's bytes; empty for any other value. A lone surrogate gives the three bytes that UTF-8 forbids.
[[nodiscard]] std::string string_value(std::string_view value);

/// A string's bytes, or a number, true or false as written.
[[nodiscard]] std::optional<std::string> scalar_text(std::string_view value);

}  // namespace queue::loose_json
