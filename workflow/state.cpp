#include "workflow/state.hpp"

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/text.hpp"

namespace queue {

ByName<std::string> RunState::merge(std::string_view object) {
  ByName<std::string> steering;
  if (trimmed(object).empty()) return steering;
  std::string compact;
  append_compact_json(compact, object);
  if (!compact.starts_with('{')) throw InputError("it is not a JSON object");
  for (const auto& [key, value] : json_members(compact)) {
    if (key.starts_with('_')) {
      steering[key] = value;
    } else {
      set(key, std::string(value));
    }
  }
  return steering;
}

void RunState::set(const std::string& key, std::string value) {
  if (const auto known = by_key_.find(key); known != by_key_.end()) {
    known->second->value = std::move(value);
    return;
  }
  std::string label;
  append_json_string(label, key);
  Member& member = members_.emplace_back(Member{key, label + ':', std::move(value)});
  by_key_[member.key] = &member;
}

void RunState::erase(std::string_view key) {
  by_key_.erase(key);
  members_.remove_if([&](const Member& member) { return member.key == key; });
}

std::optional<std::string_view> RunState::find(std::string_view key) const {
  const auto known = by_key_.find(key);
  return known == by_key_.end() ? std::nullopt : std::optional<std::string_view>(known->second->value);
}

std::string RunState::text() const {
  std::string text = "{";
  for (const Member& member : members_) {
    if (text.size() > 1) text += ',';
    text.append(member.label).append(member.value);
  }
  text += '}';
  return text;
}

RunState::Span RunState::span_of(std::string_view key) const {
  std::size_t at = 1;
  for (const Member& member : members_) {
    const std::size_t end = at + member.label.size() + member.value.size();
    if (member.key == key) return at > 1 ? Span{at - 1, end} : Span{at, members_.size() > 1 ? end + 1 : end};
    at = end + 1;
  }
  return {1, 1};
}

void append_item_result(std::string& out, std::string_view output) {
  try {
    append_compact_json(out, output);
  } catch (const InputError&) {
    append_json_string(out, output);
  }
}

}  // namespace queue
