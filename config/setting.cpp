#include "config/setting.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "config/syntax.hpp"

namespace queue {
namespace {

Position start_of(const toml::source_region& region) {
  return region.begin ? Position{region.begin.line, region.begin.column} : Position{};
}

std::string_view type_in_words(const toml::node& node) {
  switch (node.type()) {
    case toml::node_type::table: return "a table";
    case toml::node_type::array: return "a list";
    case toml::node_type::string: return "a string";
    case toml::node_type::integer: return "a number";
    case toml::node_type::floating_point: return "a decimal number";
    case toml::node_type::boolean: return "a boolean";
    default: return "a date or time";
  }
}

}  // namespace

Setting Setting::parse(std::string_view text, Diagnostics& diagnostics) {
  screen_toml(text, diagnostics);
  diagnostics.throw_errors();
  Setting top;
  top.diagnostics_ = &diagnostics;
  try {
    top.node_ = std::make_shared<toml::table>(toml::parse(text));
  } catch (const toml::parse_error& fault) {
    const Position position = start_of(fault.source());
    diagnostics.error(position, explain_syntax_error(text, position, fault.description()));
  }
  diagnostics.throw_errors();
  return top;
}

bool Setting::is_table() const { return node_->is_table(); }
bool Setting::is_array() const { return node_->is_array(); }
std::optional<std::string_view> Setting::string() const { return node_->value_exact<std::string_view>(); }
std::optional<std::int64_t> Setting::integer() const { return node_->value_exact<std::int64_t>(); }
std::optional<double> Setting::floating() const { return node_->value_exact<double>(); }
std::optional<bool> Setting::boolean() const { return node_->value_exact<bool>(); }

Setting Setting::child(const toml::node& node, std::string path) const {
  Setting setting;
  setting.node_ = {node_, &node};
  setting.diagnostics_ = diagnostics_;
  setting.path_ = std::move(path);
  setting.key_position_ = start_of(node.source());
  return setting;
}

std::vector<Setting> Setting::children() const {
  std::vector<Setting> settings;
  if (const toml::array* array = node_->as_array()) {
    settings.reserve(array->size());
    for (const toml::node& each : *array)
      settings.push_back(child(each, fmt::format("{}[{}]", path_, settings.size())));
  } else if (const toml::table* table = node_->as_table()) {
    settings.reserve(table->size());
    for (const auto& entry : *table) {
      if (auto setting = find(entry.first.str())) settings.push_back(std::move(*setting));
    }
  }
  return settings;
}

std::optional<Setting> Setting::find(std::string_view key) const {
  const toml::table* table = node_->as_table();
  if (table == nullptr) return std::nullopt;
  const auto entry = table->find(key);
  if (entry == table->end()) return std::nullopt;
  Setting setting = child(entry->second, key_path(path_, key));
  setting.key_ = entry->first.str();
  setting.key_position_ = start_of(entry->first.source());
  return setting;
}

void Setting::error(std::string_view message) const {
  diagnostics_->error(start_of(node_->source()), fmt::format("{}: {}", path_, message));
}

void Setting::warning(std::string_view message) const {
  diagnostics_->warning(start_of(node_->source()), fmt::format("{}: {}", path_, message));
}

void Setting::wrong_type(std::string_view wanted) const {
  error(fmt::format("must be {}, not {}", wanted, type_in_words(*node_)));
}

void Setting::error_at_key(std::string_view message) const { diagnostics_->error(key_position_, message); }

}  // namespace queue
