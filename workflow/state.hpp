// A run's state: a JSON object whose values stay as text, so that every digit and the order of keys survive.
#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/by_name.hpp"

namespace queue {

class RunState {
 public:
  RunState() = default;
  RunState(const RunState&) = delete;
  RunState& operator=(const RunState&) = delete;

  /// Lays the object's keys over the state's; blank text changes nothing. Returns the keys that start with _, which are
  /// not stored. Throws InputError for text that is no JSON object.
  ByName<std::string> merge(std::string_view object);
  /// `value` is compact JSON.
  void set(const std::string& key, std::string value);
  void erase(std::string_view key);

  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const;
  /// Compact.
  [[nodiscard]] std::string text() const;

  /// Where a member is in `text`, with one of the commas beside it.
  struct Span {
    std::size_t from = 0;
    std::size_t to = 0;
  };
  [[nodiscard]] Span span_of(std::string_view key) const;

 private:
  struct Member {
    std::string key;
    std::string label;  ///< the key as JSON, and a colon
    std::string value;
  };
  std::list<Member> members_;
  std::unordered_map<std::string_view, Member*> by_key_;
};

/// Appends the output of an item as compact JSON: as a string, if it is not JSON itself.
void append_item_result(std::string& out, std::string_view output);

}  // namespace queue
