// What a page says in a request: the query of a GET, or the JSON object of strings in a POST.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/by_name.hpp"
#include "jobs/selection.hpp"

namespace queue {

/// A value that does not suit is an InputError.
class Parameters {
 public:
  explicit Parameters(ByName<std::string> values) : values_(std::move(values)) {}

  /// A misspelt selector would widen an action, so an unknown key is refused. `known` has spaces between its keys.
  void allow_only(std::string_view known) const;

  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<std::string> name(std::string_view key) const;
  [[nodiscard]] std::string required(std::string_view key) const;

  [[nodiscard]] JobSelector selector() const;
  [[nodiscard]] JobAction job_action() const;

  [[nodiscard]] const ByName<std::string>& all() const { return values_; }

 private:
  ByName<std::string> values_;
};

}  // namespace queue
