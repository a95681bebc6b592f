// The units of a size, and the bounds on a job's own. The store's Lua is given the same figures.
#pragma once

#include <array>
#include <string_view>

#include "core/units.hpp"

namespace queue {

struct SizeUnit {
  std::string_view name;  ///< in lower case
  Bytes size;
};

// clang-format off
inline constexpr auto size_units = std::to_array<SizeUnit>({
    {"", {1}}, {"b", {1}}, {"byte", {1}}, {"bytes", {1}},
    {"kib", 1_KiB}, {"ki", 1_KiB}, {"k", 1_KiB}, {"kb", {1000}},
    {"mib", 1_MiB}, {"mi", 1_MiB}, {"m", 1_MiB}, {"mb", {1'000'000}},
    {"gib", 1_GiB}, {"gi", 1_GiB}, {"g", 1_GiB}, {"gb", {1'000'000'000}},
    {"tib", 1024_GiB}, {"ti", 1024_GiB}, {"t", 1024_GiB}, {"tb", {1'000'000'000'000}}});
// clang-format on

/// Lua's JSON library writes a number with at most 14 digits.
inline constexpr Bytes max_job_memory = 1024_GiB * 64;
/// A claim may always bring so many bytes of payloads. More must be admitted as memory.
inline constexpr Bytes small_payload = 128_KiB;

}  // namespace queue
