#include "store/library.hpp"

#include <string_view>

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/input_limits.hpp"
#include "core/size_units.hpp"
#include "core/units.hpp"

namespace queue {

extern const std::string_view library_lua;

namespace {

/// The fields of the Lua table that store/lua/build.lua returns, on one line so that the source map stays true.
std::string shared_constants() {
  std::string units;
  for (const auto& [name, length] : duration_units()) units += fmt::format("['{}'] = {}, ", name, length.count());
  std::string sizes;
  for (const auto& [name, size] : size_units) sizes += fmt::format("['{}'] = {}, ", name, size.count);
  return fmt::format(
      "format = '{}', revision = '{}', max_payload_bytes = {}, max_name_bytes = {}, max_amount = {}, "
      "max_priority = {}, max_duration_days = {}, duration_units = {{ {} }}, size_units = {{ {} }}, "
      "max_job_memory = {}, small_payload_bytes = {}, max_budget = {}, max_count = {}",
      store_format, library_revision, max_payload_bytes, max_name_bytes, max_amount, max_priority, max_duration_days,
      units, sizes, max_job_memory.count, small_payload.count, max_budget, max_count);
}

const std::string& library_digest() {
  static const std::string digest = digest_of(digest_of(library_lua) + shared_constants());
  return digest;
}

std::string library_source(std::string_view name, bool is_side_library) {
  constexpr std::string_view placeholder = "'@BUILD@'";
  std::string source = fmt::format("#!lua name={}{}", name, library_lua.substr(library_lua.find('\n')));
  return source.replace(source.find(placeholder), placeholder.size(),
                        fmt::format("{{ digest = '{}', is_side_library = {}, {} }}", library_digest(), is_side_library,
                                    shared_constants()));
}

const Migration* installed_migration = nullptr;

}  // namespace

const FunctionLibrary& store_library() {
  static const FunctionLibrary library{
      .format = store_format,
      .revision = library_revision,
      .digest = library_digest(),
      .source = [] { return library_source("queue", false); },
      .prefix = fmt::format("queue_{}_", store_format),
      .side_source = [] { return library_source(fmt::format("queue_{}", store_format), true); },
      .migration = installed_migration};
  return library;
}

void set_store_migration(const Migration& migration) { installed_migration = &migration; }

}  // namespace queue
