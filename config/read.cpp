#include "config/read.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/framework.hpp"
#include "config/keys.hpp"
#include "core/nearest.hpp"
#include "core/text.hpp"

namespace queue {
namespace {

template <class Table>
concept HasOtherKeys = requires {
  Table::other_keys;
};

struct KnownKeys {
  std::string_view place;
  std::vector<std::string_view> names;
  bool takes_others = false;
  [[nodiscard]] bool has(std::string_view key) const {
    return std::find(names.begin(), names.end(), key) != names.end();
  }
};

template <class Table>
const KnownKeys& known_keys() {
  static const KnownKeys known = [] {
    KnownKeys all{Table::place, {}, HasOtherKeys<Table>};
    Table::each([&](std::string_view name, auto /*member*/, auto /*rule*/) { all.names.push_back(name); });
    return all;
  }();
  return known;
}

std::string joined_with(const std::vector<std::string_view>& words, std::string_view separator) {
  std::string text;
  for (const std::string_view word : words) text.append(text.empty() ? "" : separator).append(word);
  return text;
}

template <class... Tables>
std::vector<std::string_view> places_among(std::string_view key) {
  std::vector<std::string_view> places;
  for (const KnownKeys* known : {&known_keys<Tables>()...}) {
    if (known->has(key)) places.push_back(known->place);
  }
  return places;
}

bool is_job_class(const KnownKeys& known) { return known.place == keys::JobClass::place; }

/// "app.tasks.add", for a table `app` whose `entry` is `tasks`.
std::string dotted_name(const Setting& table, Setting entry, const KnownKeys& here) {
  std::string name(table.key());
  while (true) {
    name.append(".").append(entry.key());
    const std::vector<Setting> inner = entry.children();
    if (!is_job_class(here) || inner.empty() || !inner.front().is_table()) return name;
    entry = inner.front();
  }
}

/// The frameworks' own words for our keys.
std::string_view framework_synonym(std::string_view key, const KnownKeys& here) {
  if (here.place == keys::Source::place && (key == "namespace" || key == "global_keyprefix")) return "prefix";
  return key == "queues" || key == "queue" ? "from" : "";
}

std::string advice_on_unknown(const Setting& table, const Setting& entry, const KnownKeys& here) {
  using namespace keys;
  if (!table.diagnostics().can_afford_suggestions()) return "";
  const std::string_view key = entry.key();
  const auto in_quotes = [&] {
    return "; a name with a dot goes in quotes, as " + excerpt(dotted_name(table, entry, here), max_name_bytes);
  };
  // No key of a class holds a table, and a task's name may have any words.
  if (entry.is_table() && is_job_class(here)) return in_quotes();
  const bool is_frameworks = table.find("framework") || is_job_class(here) || here.place == Source::place;
  if (const auto meant = framework_synonym(key, here); is_frameworks && here.has(meant)) {
    return fmt::format("; did you mean \"{}\"?", meant);
  }
  auto places = is_frameworks ? places_among<Handler, Source, JobClass>(key) : std::vector<std::string_view>();
  if (places.empty()) {
    places =
        places_among<Top, Redis, Tls, Pool, Memory, Retention, Queue, Group, Handler, Workflow, Step, Schedule>(key);
  }
  std::string guess = did_you_mean(key, here.names);
  if (!places.empty()) return fmt::format("; it belongs in {}{}", joined_with(places, " or "), guess);
  if (!guess.empty()) return guess;
  if (entry.is_table() && here.place.ends_with(".NAME]")) return in_quotes();
  return "; the keys are " + joined_with(here.names, ", ");
}

/// False, with an error, for what is no table at all.
bool check_table(const Setting& table, const KnownKeys& known) {
  if (!table.is_table()) {
    if (known.has(table.key()) && known.place.ends_with(".NAME]")) {
      table.error_at_key(fmt::format("{}: the table needs a name, as in {}", table.path(), known.place));
    } else {
      table.wrong_type(known.place == keys::Source::place ? R"(a table such as { url = "redis://host:6379" })"
                                                          : "a table");
    }
    return false;
  }
  for (const Setting& entry : table.children()) {
    if (known.takes_others || known.has(entry.key())) continue;
    entry.error_at_key(fmt::format("unknown key {} in {}{}", excerpt(entry.key()),
                                   table.path().empty() ? known.place : table.path(),
                                   advice_on_unknown(table, entry, known)));
  }
  return true;
}

template <class Table>
void read_table(const Setting& table, typename Table::Value& value);

template <class Value, class Rule>
void read_value(const Setting& setting, Value& value, Rule rule) {
  if (auto given = rule(setting)) value = std::move(*given);
}

template <class Value, class Table>
void read_value(const Setting& setting, Value& value, keys::Nested<Table> /*rule*/) {
  read_table<Table>(setting, value);
}

template <class Value, class Table>
void read_value(const Setting& setting, Value& list, keys::ListOf<Table> /*rule*/) {
  if (!setting.is_array()) return setting.wrong_type("a list of tables");
  for (const Setting& element : setting.children()) read_table<Table>(element, list.emplace_back());
}

template <class Value, class Table>
void read_value(const Setting& setting, Value& by_name, keys::Named<Table> rule) {
  if (!setting.is_table()) return setting.wrong_type(fmt::format("tables such as {}", Table::place));
  for (const Setting& entry : setting.children()) {
    rule::check_key_is_name(entry, rule.what);
    auto& value = by_name[std::string(entry.key())];
    if constexpr (requires { value.name; }) value.name = entry.key();
    read_table<Table>(entry, value);
  }
}

template <class Table>
void read_table(const Setting& table, typename Table::Value& value) {
  if (!check_table(table, known_keys<Table>())) return;
  Table::each([&](std::string_view name, auto member, auto rule) {
    if (const auto setting = table.find(name)) read_value(*setting, value.*member, rule);
  });
  if constexpr (HasOtherKeys<Table>) {
    for (const Setting& entry : table.children()) {
      if (known_keys<Table>().has(entry.key())) continue;
      if (auto text = rule::string_or_number(entry)) (value.*Table::other_keys).emplace(entry.key(), std::move(*text));
    }
  }
}

}  // namespace

Config read_keys(const Setting& top) {
  Config config;
  read_table<keys::Top>(top, config);
  for (auto& entry : config.handlers) apply_framework_defaults(entry.second);
  return config;
}

}  // namespace queue
