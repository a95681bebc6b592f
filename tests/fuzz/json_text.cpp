// JSON as text, against Boost.JSON.
#include "core/json_text.hpp"

#include <boost/json/parse.hpp>

#include "core/input_limits.hpp"
#include "core/text.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

std::string compact(std::string_view json) {
  std::string out;
  queue::append_compact_json(out, json);
  return out;
}

}  // namespace

void queue::fuzz(std::string_view input) {
  std::string quoted;
  append_json_string(quoted, input);
  insist(json_string_value(quoted) == to_utf8(input));

  const auto ours = accepted(compact, input);
  boost::system::error_code fault;
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  const auto theirs = boost::json::parse(input, fault, {}, options);
  // RFC 8259's grammar also allows half a surrogate pair and any exponent, which Boost.JSON refuses.
  insist(fault ? !ours || input.find_first_of("ueE") != std::string_view::npos : ours.has_value());
  if (!ours) return;
  insist(compact(*ours) == *ours && ours->find('\n') == std::string::npos);
  if (theirs.is_array()) insist(json_elements(input).size() == theirs.get_array().size());
  if (theirs.is_object()) insist(json_members(input).size() >= theirs.get_object().size());
  if (theirs.is_string()) insist(json_string_value(input) == std::string_view(theirs.get_string()));
}
