#include <fmt/core.h>

#include <concepts>

#include "config/framework.hpp"
#include "config/keys.hpp"
#include "config/load.hpp"
#include "config/passwords.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

std::string in_words(std::integral auto number) { return fmt::format("{}", number); }
std::string in_words(const std::string& text) { return hide_passwords(excerpt(text, max_name_bytes)); }
std::string in_words(Duration span) { return format_duration(span); }
std::string in_words(Bytes size) { return format_size(size); }
std::string in_words(const Rate& rate) { return format_rate(rate); }
std::string in_words(HostProfile profile) { return profile == HostProfile::server ? "server" : "desktop"; }
std::string in_words(HandlerMode mode) { return mode == HandlerMode::exec ? "exec" : "warm"; }
std::string in_words(Framework framework) { return std::string(name_of(framework)); }

std::string in_words(const std::vector<Duration>& delays) {
  std::string text;
  for (const Duration delay : delays) text.append(text.empty() ? "" : ", ").append(format_duration(delay));
  return text.empty() ? "unset" : fmt::format("[{}]", text);
}

template <class Value>
std::string in_words(const std::optional<Value>& value) {
  return value ? in_words(*value) : "unset";
}

class ChangeList {
 public:
  template <class Table>
  void compare_table(const std::string& path, const typename Table::Value& before, const typename Table::Value& after) {
    Table::each([&](std::string_view name, auto member, auto rule) {
      if (before.*member != after.*member) compare(key_path(path, name), before.*member, after.*member, rule);
    });
    if constexpr (requires { Table::other_keys; }) {
      if (before.*Table::other_keys != after.*Table::other_keys) lines.push_back(path + ": options changed");
    }
  }

  std::vector<std::string> lines;

 private:
  /// Commands, environments and steps have no `in_words`: they are long, and may hold secrets.
  template <class Value, class Rule>
  void compare(const std::string& path, const Value& before, const Value& after, Rule /*rule*/) {
    if constexpr (requires { in_words(before); }) {
      if (!path.ends_with(".url") && in_words(before) != in_words(after)) {
        lines.push_back(fmt::format("{}: {} -> {}", path, in_words(before), in_words(after)));
        return;
      }
    }
    lines.push_back(path + ": changed");
  }

  template <class Value, class Table>
  void compare(const std::string& path, const Value& before, const Value& after, keys::Nested<Table> /*rule*/) {
    compare_table<Table>(path, before, after);
  }

  template <class Value, class Table>
  void compare(const std::string& path, const Value& before, const Value& after, keys::Named<Table> /*rule*/) {
    for (const auto& [name, entry] : before) {
      if (const auto now = after.find(name); now != after.end()) {
        compare_table<Table>(key_path(path, name), entry, now->second);
      } else {
        lines.push_back(key_path(path, name) + ": removed");
      }
    }
    for (const auto& [name, entry] : after) {
      if (before.contains(name)) continue;
      lines.push_back(key_path(path, name) + ": added");
      if constexpr (std::same_as<typename Table::Value, Limits>) compare_table<Table>(key_path(path, name), {}, entry);
    }
  }
};

}  // namespace

std::vector<std::string> config_changes(const Config& before, const Config& after) {
  ChangeList changes;
  changes.compare_table<keys::Top>("", before, after);
  return std::move(changes.lines);
}

}  // namespace queue
