#include "frameworks/messages/celery.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "frameworks/messages/loose_json.hpp"

namespace queue {
namespace {

/// Protocol 1 has the task's name in the body, which may be one that we do not open.
constexpr std::string_view unknown_task = "(unknown)";

/// As Python does, this passes over what is not of the alphabet, such as line ends.
void decode_base64(std::string& text) {
  static constexpr auto worth = [] {
    constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<std::uint8_t, 256> table{};
    table.fill(64);
    for (std::uint8_t at = 0; at < 64; ++at) table[static_cast<unsigned char>(alphabet[at])] = at;
    return table;
  }();
  char* out = text.data();
  std::uint32_t bits = 0;
  std::uint32_t count = 0;
  for (const char each : text) {
    const std::uint32_t six = worth[static_cast<unsigned char>(each)];
    if (six == 64) continue;
    bits = bits << 6U | six;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    *out++ = static_cast<char>(bits >> count);
  }
  text.resize(static_cast<std::size_t>(out - text.data()));
}

/// What Python's isoformat writes. Celery takes a time without an offset for UTC.
std::optional<WallTime> parse_eta(std::string text) {
  constexpr std::size_t date_length = 10;
  if (text.size() < date_length || text[4] != '-') return std::nullopt;
  if (text.size() == date_length) text += "T00:00";
  const std::size_t offset = text.find_first_of("Zz+-", date_length);
  if (offset == std::string::npos) text += 'Z';
  // A far eta must not run now, so it becomes the last time that the store can hold.
  const bool is_far = text.compare(0, 4, "2199") >= 0 && text.find_first_not_of("0123456789") == 4;
  if (is_far) text.replace(0, 4, "2196");  // a leap year
  try {
    std::chrono::milliseconds offset_seconds{};
    if (offset != std::string::npos && text.size() > offset + 7 && text[offset + 6] == ':') {
      offset_seconds = parse_time(text.substr(offset + 7)).time_since_epoch() * (text[offset] == '-' ? -1 : 1);
      text.resize(offset + 6);
    }
    const WallTime time = parse_time(text) - offset_seconds;
    const WallTime last(end_of_wall_time - 1s);
    return is_far ? last : std::min(time, last);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

struct KombuValue {
  std::string_view type;
  std::string_view value;
};

/// From version 5.3, kombu writes a UUID, a date, a decimal or bytes as {"__type__": ..., "__value__": ...}.
KombuValue without_type_wrapper(std::string_view value) {
  if (!value.starts_with('{')) return {{}, value};
  const auto [type, inner] = loose_json::members(value, "__type__", "__value__");
  return type.empty() || inner.empty() ? KombuValue{{}, value} : KombuValue{type, inner};
}

/// With the dashes of str(uuid), which is what older producers send.
std::optional<std::string> kombu_uuid_text(std::string_view value) {
  auto text = loose_json::scalar_text(value.starts_with('{') ? loose_json::child(value, "hex") : value);
  if (text && text->size() == 32) {
    for (const std::size_t at : {20U, 16U, 12U, 8U}) text->insert(at, 1, '-');
  }
  return text;
}

}  // namespace

CeleryMessage::CeleryMessage(std::string_view message) {
  const auto [body, headers, properties, content_type] =
      loose_json::members(message, "body", "headers", "properties", "content-type");
  auto [task, eta, compression] = loose_json::members(headers, "task", "eta", "compression");
  encoded_body_ = body;
  properties_ = properties;
  const std::string type = loose_json::string_value(content_type);
  is_plain_json_ = (type.empty() || type == "application/json") && loose_json::string_value(compression).empty();
  if (!body.starts_with('"')) {
    head_.fault = loose_json::is_object(message) ? R"(it has no "body")" : "it is not a JSON object";
    return;
  }
  // Protocol 1 has both in the body. Celery also takes a hybrid, in which the headers win.
  if (task.empty() || eta.empty()) {
    const auto [own_task, own_eta] = loose_json::members(this->body(), "task", "eta");
    if (task.empty()) task = own_task;
    if (eta.empty()) eta = own_eta;
  }
  head_.job_class = task.empty() && !is_plain_json_ ? std::string(unknown_task) : loose_json::string_value(task);
  if (head_.job_class.empty()) head_.fault = R"(it names no "task")";
  head_.eta = parse_eta(loose_json::string_value(eta));
  // These call another task for each item, and `chunks` is made of them.
  if (head_.job_class == "celery.map" || head_.job_class == "celery.starmap") {
    constexpr std::array<std::string_view, 3> inner_task{"kwargs", "task", "task"};
    head_.other_name = argument(inner_task).value_or("");
  }
}

std::string_view CeleryMessage::body() {
  if (!is_plain_json_) return {};
  if (!body_) {
    body_ = loose_json::string_value(encoded_body_);
    if (loose_json::string_value(loose_json::child(properties_, "body_encoding")) == "base64") decode_base64(*body_);
  }
  return trimmed(*body_);
}

std::optional<std::string> CeleryMessage::argument(ArgumentPath path) {
  const std::string_view whole = body();
  const std::string_view place = path.front() == "args" ? "0" : "1";
  KombuValue found{{}, loose_json::child(whole, whole.starts_with('[') ? place : path.front())};
  for (const std::string_view step : path.subspan(1)) {
    found = without_type_wrapper(loose_json::child(found.value, step));
  }
  return found.type == R"("uuid")" ? kombu_uuid_text(found.value) : loose_json::scalar_text(found.value);
}

}  // namespace queue
