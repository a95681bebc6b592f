// A parsed TOML file whose values know their place, so that anything can be reported by line and column.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/diagnostics.hpp"

// Declared here so that only setting.cpp has to compile toml++.
namespace toml {
inline namespace v3 {
class node;
}
}  // namespace toml

namespace queue {

/// A value or a table. It points into the file's tree and at its diagnostics.
class Setting {
 public:
  /// The file's top table. Throws InputError for bad syntax.
  [[nodiscard]] static Setting parse(std::string_view text, Diagnostics& diagnostics);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] Diagnostics& diagnostics() const { return *diagnostics_; }

  [[nodiscard]] bool is_table() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] std::optional<std::string_view> string() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> floating() const;
  [[nodiscard]] std::optional<bool> boolean() const;

  /// A table's entries or an array's elements; a value has none.
  [[nodiscard]] std::vector<Setting> children() const;
  [[nodiscard]] std::optional<Setting> find(std::string_view key) const;
  /// That entry, or this table where it is left out: the place to report on it.
  [[nodiscard]] Setting at(std::string_view key) const { return find(key).value_or(*this); }

  // These put the path before the message.
  void error(std::string_view message) const;
  void warning(std::string_view message) const;
  /// Names the type that was found, and never the value, which may be a secret.
  void wrong_type(std::string_view wanted) const;

  /// Reports at the key rather than the value, with the message as it is.
  void error_at_key(std::string_view message) const;

 private:
  Setting() = default;
  [[nodiscard]] Setting child(const toml::node& node, std::string path) const;

  std::shared_ptr<const toml::node> node_;
  Diagnostics* diagnostics_ = nullptr;
  std::string path_;
  std::string_view key_;
  Position key_position_;
};

}  // namespace queue
