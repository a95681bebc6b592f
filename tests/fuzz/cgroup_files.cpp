// The text of /proc and cgroup files. A | parts the input into two files.
#include "probe/cgroup_paths.hpp"
#include "probe/kernel_text.hpp"
#include "tests/fuzz/fuzz.hpp"

void queue::fuzz(std::string_view input) {
  const std::string_view first = input.substr(0, input.find('|'));
  const std::string_view second = input.substr(input.find('|') + 1);
  insist(!find_cgroups("memory", first, second).folders.empty());
  insist(kernel_bytes(input, "MemTotal:").value_or(0) >= 0);
  insist(count_cpu_list(input).value_or(1) >= 1);
  insist(cpu_quota(first, second).value_or(1) > 0);
  insist(full_stall_us(input).value_or(0) >= 0);
}
