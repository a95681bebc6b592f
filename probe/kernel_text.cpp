#include "probe/kernel_text.hpp"

#include <charconv>

#include "core/file.hpp"
#include "core/text.hpp"

namespace queue {

std::string read_kernel_file(const std::string& path) {
  constexpr std::size_t limit = std::size_t{64} << 20;  // mountinfo has megabytes on a busy container host
  return try_read_file(path, limit).value_or("");
}

std::optional<std::int64_t> kernel_number(std::string_view text) {
  text = trimmed(text);
  std::int64_t number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc{} || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

std::optional<std::string_view> kernel_line(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && (rest.starts_with(' ') || rest.starts_with('\t'))) {
      return trimmed(rest.substr(0, rest.find('\n')));
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> kernel_bytes(std::string_view text, std::string_view key) {
  const std::string_view value = kernel_line(text, key).value_or("");
  if (!value.ends_with("kB")) return kernel_number(value);
  const auto kib = kernel_number(value.substr(0, value.size() - 2));
  if (!kib || *kib > INT64_MAX / 1024) return std::nullopt;
  return *kib * 1024;
}

std::optional<std::int64_t> count_cpu_list(std::string_view text) {
  constexpr std::int64_t highest_cpu = 1 << 20;
  std::int64_t count = 0;
  for (const std::string_view range : split(text, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = kernel_number(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : kernel_number(range.substr(dash + 1));
    if (!first || !last || *last < *first || *last > highest_cpu) return std::nullopt;
    count += *last - *first + 1;
  }
  return count;
}

std::optional<double> cpu_quota(std::string_view quota, std::string_view period) {
  const std::int64_t allowed = kernel_number(quota).value_or(0);
  const std::int64_t every = kernel_number(period).value_or(0);
  if (allowed == 0 || every == 0) return std::nullopt;
  return static_cast<double>(allowed) / static_cast<double>(every);
}

std::optional<std::int64_t> full_stall_us(std::string_view text) {
  constexpr std::string_view total = "total=";
  for (const std::string_view word : split(kernel_line(text, "full").value_or(""), ' ')) {
    if (word.starts_with(total)) return kernel_number(word.substr(total.size()));
  }
  return std::nullopt;
}

}  // namespace queue
