#include "store/library.hpp"

#include <string_view>

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/input_limits.hpp"
#include "core/units.hpp"

namespace queue {

extern const std::string_view library_lua;

namespace {

/// The fields of the Lua table that store/lua/build.lua returns, on one line so that the source map stays true.
std::string shared_constants() {
  std::string units;
  for (const auto& [name, length] : duration_units()) units += fmt::format("['{}'] = {}, ", name, length.count());
  return fmt::format(
      "format = '{}', revision = '{}', max_payload_bytes = {}, max_name_bytes = {}, max_amount = {}, "
      "max_priority = {}, max_duration_days = {}, duration_units = {{ {} }}",
      store_format, library_revision, max_payload_bytes, max_name_bytes, max_amount, max_priority, max_duration_days,
      units);
}

}  // namespace

const FunctionLibrary& store_library() {
  static const FunctionLibrary library = [] {
    constexpr std::string_view placeholder = "'@BUILD@'";
    const std::string constants = shared_constants();
    std::string source(library_lua);
    const std::string digest = digest_of(source + constants);
    source.replace(source.find(placeholder), placeholder.size(),
                   fmt::format("{{ digest = '{}', {} }}", digest, constants));
    return FunctionLibrary{store_format, library_revision, digest, std::move(source),
                           fmt::format("queue_{}_", store_format)};
  }();
  return library;
}

}  // namespace queue
