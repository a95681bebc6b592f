// Faults that end a command, each with its exit status.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace queue {

enum class ExitStatus : std::uint8_t { done = 0, failed = 1, bad_input = 2, store = 3 };

class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

/// Bad usage, config or input.
struct InputError : Error {
  explicit InputError(const std::string& message) : Error(ExitStatus::bad_input, message) {}
};

/// Not found, or in the wrong state.
struct StateError : Error {
  explicit StateError(const std::string& message) : Error(ExitStatus::failed, message) {}
};

}  // namespace queue
