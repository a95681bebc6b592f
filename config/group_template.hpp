// A job class's `group`, such as "tenant:{args.0}".
#pragma once

#include <string_view>
#include <vector>

namespace queue {

/// Some text, and the argument that follows it, if any.
struct TemplatePart {
  std::string_view text;
  std::string_view argument;           ///< as written, such as "args.0.key"
  std::vector<std::string_view> path;  ///< the same between its dots: a root and at least one step
};

/// The parts point into `text`. Throws InputError. Which roots there are depends on the framework, and is not checked.
[[nodiscard]] std::vector<TemplatePart> parse_group_template(std::string_view text);

}  // namespace queue
