// A file of Laravel's config/, as far as it is arrays, strings, env() and Str::slug().
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "frameworks/detect/project.hpp"

namespace queue {

struct PhpSetting {
  std::optional<std::string> value;  ///< none for null, for a key that is absent, and for code that is beyond us
  std::string variable;              ///< of an env() that is the whole expression
  bool is_understood = true;
};

/// The expression under these keys of the array that the file returns; empty if there is none.
[[nodiscard]] Tokens php_entry(Tokens file, std::initializer_list<std::string_view> keys);

[[nodiscard]] PhpSetting php_setting(const Project& project, Tokens expression);

}  // namespace queue
