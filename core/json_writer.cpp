#include "core/json_writer.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/json_text.hpp"

namespace queue {

Json::Json(std::string_view text) {
  text_.clear();
  append_json_string(text_, text);
}

Json::Json(double number) {
  if (std::isfinite(number)) text_ = fmt::format("{}", number);
}

Json::Json(const JsonObject& object) : text_(object.text()) {}

Json::Json(const JsonArray& array) : text_(array.text()) {}

Json Json::verbatim(std::string text) {
  Json json(nullptr);
  json.text_ = std::move(text);
  return json;
}

JsonObject& JsonObject::add(std::string_view key, const Json& value) {
  if (!members_.empty()) members_ += ',';
  members_.append(Json(key).text()).append(":").append(value.text());
  return *this;
}

JsonArray& JsonArray::add(const Json& value) {
  if (!elements_.empty()) elements_ += ',';
  elements_ += value.text();
  return *this;
}

}  // namespace queue
