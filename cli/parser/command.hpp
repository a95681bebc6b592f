// How a command describes itself, and what it is given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "core/error.hpp"
#include "core/units.hpp"

namespace queue {

/// What was typed, by the name of the flag ("--queue") or operand ("ID"). A getter gives nothing for what was left
/// out, and throws InputError, naming the flag, for a value that does not fit.
class Arguments {
 public:
  explicit Arguments(ByName<std::string> values) : values_(std::move(values)) {}

  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }
  [[nodiscard]] bool json() const { return has("--json"); }

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  /// The words of an operand that repeats.
  [[nodiscard]] std::vector<std::string> list(std::string_view key) const;
  /// Checked with `check_name`.
  [[nodiscard]] std::optional<std::string> name(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key, std::int64_t min, std::int64_t max) const;
  [[nodiscard]] std::optional<Duration> duration(std::string_view key) const;
  /// The value must be one of `words`.
  [[nodiscard]] std::optional<std::string> choice(std::string_view key,
                                                  const std::vector<std::string_view>& words) const;

  /// Throws InputError if both were given.
  void refuse_together(std::string_view key, std::string_view other) const;

 private:
  ByName<std::string> values_;  ///< a NUL, which no argument can hold, ends each word of an operand that repeats
};

struct Operand {
  std::string_view name;  ///< "ID"; a last one that ends in "..." repeats
  std::string_view help;
  bool required = true;
};

struct Flag {
  std::string_view name;   ///< "--queue"
  std::string_view value;  ///< what help calls the value; empty for a switch
  std::string_view help;
  bool required = false;
};

/// Besides its own flags, every command takes --config, --redis, --namespace and --json.
struct Command {
  std::string_view name;  ///< one word, or two as in "sizing calc"
  std::string_view summary;
  std::vector<Operand> operands;
  std::vector<Flag> flags;
  std::vector<std::string_view> examples;  ///< whole command lines
  /// If `run` throws an Error, its message is shown and its status is the exit status.
  ExitStatus (*run)(const Arguments&) = nullptr;
};

/// Throws InputError, naming `what`, unless the text is a whole number within the bounds.
[[nodiscard]] std::int64_t parse_integer(std::string_view what, std::string_view text, std::int64_t min,
                                         std::int64_t max);

/// Calls `parse`, and starts the message of an InputError from it with `what`.
template <class Parse>
auto naming(std::string_view what, const Parse& parse) {
  try {
    return parse();
  } catch (const InputError& error) {
    throw InputError(std::string(what) + ": " + error.what());
  }
}

}  // namespace queue
