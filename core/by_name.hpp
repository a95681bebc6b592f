// A map from names that a string_view can look up.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace queue {

template <class Value>
using ByName = std::map<std::string, Value, std::less<>>;

}  // namespace queue
