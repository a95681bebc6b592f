#include "admission/resident.hpp"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace queue {
namespace {

int lock_code_of(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  // Locking everything would pass the usual limit of 8 MiB.
  constexpr std::array libraries{"/libc.so", "/libstdc++.so", "/libfmt.so"};
  const std::string_view path = object->dlpi_name;
  const auto is_named = [&](const char* name) { return path.find(name) != std::string_view::npos; };
  if (!path.empty() && std::ranges::none_of(libraries, is_named)) return 0;
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    ::mlock2(reinterpret_cast<const void*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz, MLOCK_ONFAULT);
  }
  return 0;
}

}  // namespace

void keep_code_resident() { ::dl_iterate_phdr(lock_code_of, nullptr); }

}  // namespace queue
