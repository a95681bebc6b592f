// Tables whose names may end in *, and then stand for every name with that prefix.
#pragma once

#include <string>
#include <string_view>

#include "core/by_name.hpp"

namespace queue {

/// The entry with the exact name, else that with the longest prefix, else the table's end.
template <class Value>
[[nodiscard]] auto find_exact_or_prefix(const ByName<Value>& table, std::string_view name) {
  auto entry = table.find(name);
  std::string pattern(name);
  for (std::size_t length = name.size() + 1; entry == table.end() && length-- > 0;) {
    pattern.resize(length);
    entry = table.find(pattern += '*');
  }
  return entry;
}

}  // namespace queue
