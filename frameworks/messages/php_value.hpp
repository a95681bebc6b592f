// A value in what PHP's serialize() wrote. It is only read as text: no class is looked up.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace queue {

/// Points into the text. A value that is missing or ill-formed has no children, class or text.
/// Each call takes time that is linear in the text, and no memory.
class PhpValue {
 public:
  explicit PhpValue(std::string_view serialized) : PhpValue(serialized, 0) {}

  /// An array's element, or an object's property of any visibility. References are followed.
  [[nodiscard]] PhpValue child(std::string_view key) const;

  [[nodiscard]] bool exists() const { return at_ < whole_.size(); }
  [[nodiscard]] std::string_view class_name() const;

  /// A string's bytes, a number as written, "true" or "false", or the name of an enum's case.
  [[nodiscard]] std::optional<std::string> text() const;

 private:
  PhpValue(std::string_view whole, std::size_t at) : whole_(whole), at_(at) {}

  std::string_view whole_;
  std::size_t at_;
};

}  // namespace queue
