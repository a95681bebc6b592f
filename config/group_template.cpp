#include "config/group_template.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

std::vector<std::string_view> argument_path(std::string_view argument) {
  std::vector<std::string_view> path = split(argument, '.');
  const auto is_step = [](std::string_view step) {
    return !step.empty() && trimmed(step) == step && std::ranges::none_of(step, [](char each) {
      return each == '[' || each == ']' || each == '"' || each == '\'';
    });
  };
  if (path.size() < 2 || !std::ranges::all_of(path, is_step)) {
    throw InputError(
        fmt::format("{{{}}} names no argument; write it like {{args.0}}, {{args.0.key}}, {{kwargs.key}} or, for "
                    "Laravel, {{data.property}}",
                    printable(argument)));
  }
  return path;
}

}  // namespace

std::vector<TemplatePart> parse_group_template(std::string_view text) {
  if (text.ends_with('*')) throw InputError("must not end in *, which is a wildcard only in [groups]");
  const auto is_brace = [](char each) { return each == '{' || each == '}'; };
  std::vector<TemplatePart> parts;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* open = std::find_if(at, end, is_brace);
    TemplatePart& part = parts.emplace_back();
    part.text = {at, open};
    if (open == end) break;
    const char* close = std::find_if(open + 1, end, is_brace);
    if (*open != '{' || close == end || *close != '}') {
      throw InputError(fmt::format(
          R"({} has a stray brace; one pair goes around an argument, as in "tenant:{{args.0}}")", excerpt(text)));
    }
    part.argument = {open + 1, close};
    part.path = argument_path(part.argument);
    at = close + 1;
  }
  return parts;
}

}  // namespace queue
