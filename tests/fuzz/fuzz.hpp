// libFuzzer's entry point. The one source file that includes this defines `queue::fuzz`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "core/error.hpp"

namespace queue {

void fuzz(std::string_view input);

inline void insist(bool holds) {
  if (!holds) std::abort();
}

/// Empty for input that is refused in the proper way; any other exception is a finding.
template <class Parse>
auto accepted(Parse parse, std::string_view input) -> std::optional<decltype(parse(input))> {
  try {
    return parse(input);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace queue

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): libFuzzer's name, once a program
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  queue::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
