// The formats of /proc and cgroup files. Text that is garbled gives no value.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace queue {

/// The file's text; empty if it cannot be read.
[[nodiscard]] std::string read_kernel_file(const std::string& path);

/// A whole text that is one number, not negative. "max" and "-1", which mean no limit, give nothing.
[[nodiscard]] std::optional<std::int64_t> kernel_number(std::string_view text);

/// The rest of the line that starts with `key` and white space.
[[nodiscard]] std::optional<std::string_view> kernel_line(std::string_view text, std::string_view key);

/// The bytes on the line of `key`: `inactive_file 4096`, or `MemTotal: 4 kB`.
[[nodiscard]] std::optional<std::int64_t> kernel_bytes(std::string_view text, std::string_view key);

/// How many CPUs a list such as `0-3,8` names.
[[nodiscard]] std::optional<std::int64_t> count_cpu_list(std::string_view text);

/// CPUs' worth of time, from the two figures of `cpu.max` or of the two v1 files.
[[nodiscard]] std::optional<double> cpu_quota(std::string_view quota, std::string_view period);

/// The microseconds on the `full` line of a pressure file.
[[nodiscard]] std::optional<std::int64_t> full_stall_us(std::string_view text);

}  // namespace queue
