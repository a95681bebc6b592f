// JSON for reports, built as text so that numbers read as people write them and users' JSON can be passed through.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace queue {

class JsonObject;
class JsonArray;

/// The text of one value.
class Json {
 public:
  Json(std::nullptr_t) {}
  /// Bytes that are not UTF-8 are replaced.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool truth) : text_(truth ? "true" : "false") {}
  template <std::integral Number>
  Json(Number number) : text_(std::to_string(number)) {}
  Json(double number);
  Json(Bytes size) : Json(size.count) {}
  Json(const JsonObject& object);
  Json(const JsonArray& array);
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json(nullptr)) {}

  /// Text that is already known to be JSON.
  [[nodiscard]] static Json verbatim(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

class JsonObject {
 public:
  JsonObject& add(std::string_view key, const Json& value);
  /// Leaves the key out if there is no value, since Lua would not take null for nothing.
  template <class Value>
  JsonObject& add_given(std::string_view key, const std::optional<Value>& value) {
    return value ? add(key, *value) : *this;
  }
  [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }
  [[nodiscard]] std::string line() const { return text() + '\n'; }

 private:
  std::string members_;
};

class JsonArray {
 public:
  template <class Values>
  [[nodiscard]] static JsonArray of(const Values& values) {
    JsonArray array;
    for (const auto& value : values) array.add(value);
    return array;
  }

  JsonArray& add(const Json& value);
  [[nodiscard]] std::string text() const { return '[' + elements_ + ']'; }
  [[nodiscard]] std::string line() const { return text() + '\n'; }

 private:
  std::string elements_;
};

}  // namespace queue
