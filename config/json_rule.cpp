#include <cmath>

#include <fmt/core.h>

#include "config/rules.hpp"
#include "core/json_writer.hpp"

namespace queue::rule {
namespace {

Json decimal_as_json(const Setting& setting, double number) {
  if (!std::isfinite(number)) setting.error("JSON has no inf or nan");
  const std::string shortest = fmt::format("{}", number);
  return Json::verbatim(shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest);
}

Json as_json(const Setting& setting) {
  if (const auto text = setting.string()) return *text;
  if (const auto number = setting.integer()) return *number;
  if (const auto number = setting.floating()) return decimal_as_json(setting, *number);
  if (const auto truth = setting.boolean()) return *truth;
  if (setting.is_array()) {
    JsonArray array;
    for (const Setting& element : setting.children()) array.add(as_json(element));
    return array;
  }
  if (!setting.is_table()) setting.error("JSON has no dates or times; put it in quotes");
  JsonObject object;
  for (const Setting& member : setting.children()) object.add(member.key(), as_json(member));
  return object;
}

}  // namespace

std::optional<std::string> json(const Setting& setting) { return as_json(setting).text(); }

}  // namespace queue::rule
