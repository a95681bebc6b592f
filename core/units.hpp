// Time, sizes and rates as types, and their written forms.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace queue {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::microseconds;

[[nodiscard]] constexpr Duration elapsed(Instant from, Instant to) {
  return std::chrono::duration_cast<Duration>(to - from);
}
/// Rounds up, so that a delay is never shortened.
[[nodiscard]] constexpr std::int64_t whole_ms(Duration span) {
  return std::chrono::ceil<std::chrono::milliseconds>(span).count();
}
[[nodiscard]] constexpr double in_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

/// Signed, because headroom can be overdrawn.
struct Bytes {
  std::int64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
  constexpr Bytes operator+(Bytes other) const { return {count + other.count}; }
  constexpr Bytes operator-(Bytes other) const { return {count - other.count}; }
  constexpr Bytes operator*(std::int64_t times) const { return {count * times}; }
  constexpr Bytes operator/(std::int64_t parts) const { return {count / parts}; }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }
};
constexpr Bytes operator""_KiB(unsigned long long n) { return {static_cast<std::int64_t>(n << 10)}; }
constexpr Bytes operator""_MiB(unsigned long long n) { return {static_cast<std::int64_t>(n << 20)}; }
constexpr Bytes operator""_GiB(unsigned long long n) { return {static_cast<std::int64_t>(n << 30)}; }

/// At most `count` in any `window`.
struct Rate {
  std::int64_t count = 0;
  Duration window{};
  bool operator==(const Rate&) const = default;
};

// The parsers throw InputError, quoting the text and showing a form that works.
[[nodiscard]] Duration parse_duration(std::string_view text);  ///< "250ms", "1h30m", or a number of seconds
[[nodiscard]] Bytes parse_size(std::string_view text);         ///< "512MiB", "1.5 GB", or a number of bytes
[[nodiscard]] Rate parse_rate(std::string_view text);          ///< "500/1m"

// For people: short and rounded.
[[nodiscard]] std::string format_duration(Duration span);
[[nodiscard]] std::string format_size(Bytes size);
[[nodiscard]] std::string format_rate(const Rate& rate);

}  // namespace queue
