// The name that someone probably meant.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace queue {

/// The name that `word` is a slip of or a part of, if there is one. Letter case, and - for _, count for nothing.
[[nodiscard]] std::optional<std::string_view> nearest(std::string_view word,
                                                      const std::vector<std::string_view>& names);

/// The end of an error message: `; did you mean "name"?`, or nothing.
[[nodiscard]] std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& names);

/// The same among the keys of a map.
template <class Map>
[[nodiscard]] std::string did_you_mean_key(std::string_view word, const Map& map) {
  std::vector<std::string_view> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.emplace_back(entry.first);
  return did_you_mean(word, names);
}

}  // namespace queue
